// The record of the stand-in device's launches and waits.

#include <algorithm>
#include <atomic>
#include <mutex>

#include <fmt/ranges.h>

#include "tests/stand_in/backend.h"

namespace fairtrain::stand_in {
namespace {

/// Backward passes run on a thread of their own, as they do for a GPU.
std::mutex journal_mutex;
Journal current_journal;
Stage current_stage;
int64_t launches_finished = 0;
std::atomic<Arithmetic> current_arithmetic = Arithmetic::kComputed;

/// An element that an expanded or overlapping view repeats counts once.
int64_t distinct_bytes(const at::Tensor& tensor) {
  int64_t elements = 1, span = 1;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.stride(dim) != 0) elements *= tensor.size(dim);
    span += (tensor.size(dim) - 1) * tensor.stride(dim);
  }
  return tensor.numel() == 0 ? 0 : std::min(elements, span) * tensor.element_size();
}

std::string shapes_of(const Tensors& tensors) {
  std::vector<std::string> shapes;
  for (const at::Tensor& tensor : tensors) {
    shapes.push_back(
        fmt::format("{}[{}]", c10::toString(tensor.scalar_type()), fmt::join(tensor.sizes(), ",")));
  }
  return fmt::to_string(fmt::join(shapes, " "));
}

Origin origin_of(const at::Tensor& tensor) {
  if (!tensor.is_cpu()) return allocation_of(tensor).origin;
  // The host sends audio as floats. Lengths, masks and indices are integers.
  return tensor.dim() > 0 && tensor.is_floating_point() ? Origin::kAudio : Origin::kConstants;
}

}  // namespace

void start_journal(Arithmetic arithmetic) {
  const std::scoped_lock lock(journal_mutex);
  current_journal = {};
  current_stage = {};
  launches_finished = 0;
  current_arithmetic = arithmetic;
  reset_peak();
}

Journal read_journal() {
  const std::scoped_lock lock(journal_mutex);
  current_journal.peak_bytes = peak_bytes();
  return current_journal;
}

void set_stage(Stage stage) {
  const std::scoped_lock lock(journal_mutex);
  current_stage = std::move(stage);
}

Arithmetic arithmetic() { return current_arithmetic; }

bool is_skipped(const Tensors& tensors) {
  // Indices and statistics are always computed, since the host acts on them.
  constexpr int64_t kLargestComputed = 4096;
  return arithmetic() == Arithmetic::kSkipped &&
         std::ranges::any_of(tensors, [](const at::Tensor& tensor) {
           return tensor.is_floating_point() && tensor.numel() > kLargestComputed;
         });
}

void record_launch(std::string op, const Tensors& read, const Tensors& written) {
  const std::scoped_lock lock(journal_mutex);
  Launch launch{.op = std::move(op),
                .shapes = fmt::format("{} -> {}", shapes_of(read), shapes_of(written)),
                .stage = current_stage};
  Origin origin = Origin::kConstants;
  for (const at::Tensor& tensor : read) {
    launch.bytes_read += distinct_bytes(tensor);
    origin = std::max(origin, origin_of(tensor));
  }
  for (const at::Tensor& tensor : written) {
    launch.bytes_written += distinct_bytes(tensor);
    if (tensor.is_cpu()) continue;
    Allocation& allocation = allocation_of(tensor);
    if (!allocation.holds_weights) allocation.origin = std::max(allocation.origin, origin);
  }
  launch.only_weights = origin == Origin::kWeights;
  current_journal.launches.push_back(std::move(launch));
}

void record_wait(std::string cause) {
  const std::scoped_lock lock(journal_mutex);
  current_journal.waits.push_back({std::move(cause), current_stage});
  launches_finished = std::ssize(current_journal.launches);
}

int64_t launches_so_far() {
  const std::scoped_lock lock(journal_mutex);
  return std::ssize(current_journal.launches);
}

void wait_for_launches(int64_t launches, std::string cause) {
  const std::scoped_lock lock(journal_mutex);
  if (launches <= launches_finished) return;
  current_journal.waits.push_back({std::move(cause), current_stage});
  launches_finished = launches;
}

}  // namespace fairtrain::stand_in
