#include "fairtrain/checkpoint/input.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>
#include <vector>

#include "fairtrain/base/pulse.h"

namespace fairtrain::checkpoint {

void fail_damaged(std::string_view reason) {
  throw UserError({.what = fmt::format("the checkpoint is damaged: {}", reason),
                   .fix = "copy or download it again, or use an earlier checkpoint"});
}

void fail_to_read(int error_number) {
  throw RunError(
      {.what = fmt::format("cannot read the checkpoint: {}", std::strerror(error_number)),
       .fix = "the file itself may be sound; check the disk or the network, and try again"});
}

void fail_unsupported(std::string_view thing) {
  throw UserError(
      {.what = fmt::format("the checkpoint holds {}, which fairtrain cannot read", thing),
       .fix = "load it with PyTorch and save a dictionary of plain tensors with torch.save"});
}

UserError placed_at(const UserError& error, const std::filesystem::path& file) {
  std::vector<Problem> problems = error.problems();
  for (Problem& problem : problems) {
    if (problem.where.empty()) problem.where = file.string();
  }
  return UserError::all(std::move(problems));
}

void Input::require(uint64_t count) const {
  if (count > left_) {
    fail_damaged(fmt::format("it is cut short, with {} bytes left where {} belong", left_, count));
  }
}

void Input::read(void* destination, uint64_t count) {
  require(count);
  constexpr uint64_t kMostAtOnce = 1U << 20U;
  for (uint64_t done = 0; done < count; done += kMostAtOnce) {
    const auto block = static_cast<std::streamsize>(std::min(kMostAtOnce, count - done));
    if (!stream_.read(static_cast<char*>(destination) + done, block)) {
      if (stream_.bad()) fail_to_read(errno);
      fail_damaged("reading it failed part way");
    }
    pulse::beat();
  }
  left_ -= count;
}

std::string Input::bytes(uint64_t count) {
  require(count);
  std::string content(count, '\0');
  read(content.data(), count);
  return content;
}

int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product)) {
    fail_damaged(fmt::format("it has an impossible size, {} x {}", a, b));
  }
  return product;
}

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum)) {
    fail_damaged(fmt::format("it has an impossible size, {} + {}", a, b));
  }
  return sum;
}

}  // namespace fairtrain::checkpoint
