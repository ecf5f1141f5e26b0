#include "fairtrain/train/memory_budget.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/base/machine.h"

namespace fairtrain::train {
namespace {

/// The memory of a pass over the utterance `id` alone.
ActivationBytes bytes_alone(const Model& model, Kernels kernels, const Subset& subset, int64_t id) {
  return model.activation_bytes(subset.dataset->shape({&id, 1}), kernels);
}

int64_t longest_of(const Subset& subset) {
  return std::ranges::max(subset.ids, {}, [&](int64_t id) { return subset.dataset->sizes()[id]; });
}

/// A size up to which each utterance fits in `room` alone; 0 if none does.
int64_t longest_that_fits(const Model& model, Kernels kernels, const Subset& subset, int64_t room) {
  const std::span<const int64_t> sizes = subset.dataset->sizes();
  std::vector<int64_t> ids = subset.ids;
  std::ranges::sort(ids, {}, [&](int64_t id) { return sizes[id]; });
  const auto too_long = std::ranges::partition_point(ids, [&](int64_t id) {
    return bytes_alone(model, kernels, subset, id).as_configured <= room;
  });
  return too_long == ids.begin() ? 0 : sizes[*std::prev(too_long)];
}

[[noreturn]] void refuse(const MemoryBudget::Settings& settings, const Model& model,
                         const Subset& subset) {
  const auto& [limit, fixed, ranks, kernels, merges] = settings;
  const int64_t longest_id = longest_of(subset);
  const auto [pass, recomputing] = bytes_alone(model, kernels, subset, longest_id);
  const int64_t shortfall = fixed.total() + pass - limit;

  std::vector<std::string> remedies;
  if (shortfall < pass - recomputing) {
    remedies.emplace_back("model.checkpoint_activations=true");
  }
  if (shortfall < fixed.shardable - fixed.shardable / ranks) {
    remedies.emplace_back("distributed_training.zero_sharding=os");
  }
  if (const int64_t fits = longest_that_fits(model, kernels, subset, limit - fixed.total())) {
    remedies.push_back(fmt::format("dataset.max_tokens={}, which skips longer {}", fits,
                                   subset.dataset->unit().rows));
  }
  remedies.push_back(fmt::format(
      "{} for each rank (common.memory_limit_gb, a larger GPU, or fewer ranks on a CPU)",
      describe_bytes(fixed.total() + pass)));
  throw UserError(
      {.what = fmt::format("a rank has {}, but the weights, gradients and optimizer state take {} "
                           "and the longest {} {} more",
                           describe_bytes(limit), describe_bytes(fixed.total()),
                           subset.dataset->unit().row(), describe_bytes(pass)),
       .where = subset.dataset->describe(longest_id),
       .fix = fmt::format("any of these is enough: {}", fmt::join(remedies, "; "))});
}

/// Throws unless every batch fits whole once its activations are recomputed.
void require_whole_batches(const MemoryBudget::Settings& settings, const Model& model,
                           const Subset& subset) {
  const int64_t limit = settings.limit;
  const FixedMemory& fixed = settings.fixed;
  const Kernels kernels = settings.kernels;
  int64_t largest = 0, too_many_elements = INT64_MAX;
  for (const data::Microbatch& ids : subset.microbatches) {
    const BatchShape shape = subset.dataset->shape(ids);
    const int64_t longest = shape.stream(subset.dataset->unit().stream).padded;
    const auto bytes = [&](int64_t rows) {
      return model.activation_bytes(shape.piece(0, rows), kernels).if_recomputing;
    };
    largest = std::max(largest, bytes(std::ssize(ids)));
    for (int64_t rows = std::ssize(ids); rows > 0 && fixed.total() + bytes(rows) > limit; --rows) {
      too_many_elements = std::min(too_many_elements, rows == 1 ? 0 : longest * rows);
    }
  }
  if (fixed.total() + largest <= limit) return;
  throw UserError(
      {.what = fmt::format("a rank has {}, but the weights, gradients and optimizer state take {} "
                           "and the largest batch {} more, even with its activations recomputed; "
                           "this model or loss couples a batch's {}, so it cannot be split",
                           describe_bytes(limit), describe_bytes(fixed.total()),
                           describe_bytes(largest), subset.dataset->unit().rows),
       .fix = fmt::format(
           "{}; or give each rank {}",
           too_many_elements == 0
               ? "lower task.max_sample_size and dataset.max_tokens"
               : fmt::format(
                     "set dataset.max_tokens={}, and raise optimization.update_freq to match",
                     too_many_elements - 1),
           describe_bytes(fixed.total() + largest))});
}

}  // namespace

MemoryBudget::MemoryBudget(Memory& memory, const Settings& settings, const Model& model,
                           const Criterion& criterion, const Subset& subset)
    : memory_(memory),
      model_(model),
      kernels_(settings.kernels),
      splits_(!model.couples_utterances() && !criterion.couples_utterances()),
      fixed_(settings.fixed.total()),
      room_(settings.limit - fixed_),
      budget_(room_),
      // The estimate may be 15% low, and running out costs more than one more pass does.
      merged_budget_(settings.merges ? room_ / 5 * 4 : 0) {
  const auto& [limit, fixed, ranks, kernels, merges] = settings;
  int64_t too_large = 0;
  for (const data::Microbatch& ids : subset.microbatches) {
    const int64_t bytes = model.activation_bytes(subset.dataset->shape(ids), kernels).as_configured;
    largest_ = std::max(largest_, bytes);
    too_large += bytes > room_ ? 1 : 0;
  }
  log::info(
      "memory per rank: weights {}, gradients {}, optimizer state {}, the largest batch {}; "
      "in all {} of {}",
      describe_bytes(fixed.weights), describe_bytes(fixed.gradients),
      describe_bytes(fixed.optimizer), describe_bytes(largest_),
      describe_bytes(fixed.total() + largest_), describe_bytes(limit));

  if (!splits_) {
    if (too_large > 0) require_whole_batches(settings, model, subset);
  } else if (bytes_alone(model, kernels, subset, longest_of(subset)).as_configured > room_) {
    refuse(settings, model, subset);
  }
  memory.set_limit(limit, room_);
  if (too_large > 0) {
    log::notice("{} of {} batches will {} to fit in memory; the updates keep their {}", too_large,
                subset.microbatches.size(), splits_ ? "be split" : "recompute their activations",
                subset.dataset->unit().rows);
  }
}

void MemoryBudget::announce_merging(int64_t microbatches) const {
  const int64_t together = std::min(microbatches, merged_budget_ / std::max<int64_t>(largest_, 1));
  if (together < 2) return;
  log::info("a rank merges {} of its {} batches into one pass, which takes up to {} in all",
            together, microbatches, describe_bytes(fixed_ + together * largest_));
}

std::vector<Batch> MemoryBudget::split(const Batch& batch) const {
  if (batch.size() == 0) return {};
  const BatchShape shape = batch.shape();
  const auto fits = [&](int64_t first, int64_t count) {
    return model_.activation_bytes(shape.piece(first, count), kernels_).as_configured <= budget_;
  };
  if (!splits_ || fits(0, batch.size())) return {batch};
  std::vector<Batch> pieces;
  for (int64_t first = 0; first < batch.size(); first += pieces.back().size()) {
    int64_t count = 1;
    while (first + count < batch.size() && fits(first, count + 1)) ++count;
    pieces.push_back(batch.piece(first, count));
  }
  return pieces;
}

int64_t MemoryBudget::estimate(const std::vector<Pass::Part>& parts, const Batch* more) const {
  int64_t one_by_one = 0;
  BatchShape together;
  const auto add = [&](const Batch& batch) {
    const BatchShape shape = batch.shape();
    one_by_one += model_.activation_bytes(shape, kernels_).as_configured;
    together.append(shape);
  };
  for (const Pass::Part& part : parts) add(part.batch);
  if (more != nullptr) add(*more);
  // Both estimates err on the high side: the first repeats what the parts share, and the second
  // pads them all to the widest.
  return std::min(one_by_one, model_.activation_bytes(together, kernels_).as_configured);
}

bool MemoryBudget::can_merge(const Pass& pass, const Batch& piece) const {
  return merged_budget_ > 0 && estimate(pass.parts, &piece) <= std::min(merged_budget_, budget_);
}

bool MemoryBudget::recomputes(const Pass& pass) const {
  return !splits_ && estimate(pass.parts) > budget_;
}

std::optional<data::Microbatch> MemoryBudget::doubtful_batch(const Subset& subset) const {
  std::optional<data::Microbatch> largest;
  int64_t most = room_;
  for (data::Microbatch ids : subset.microbatches) {
    if (splits_) {
      ids = {std::ranges::max(ids, {}, [&](int64_t id) { return subset.dataset->sizes()[id]; })};
    }
    const int64_t bytes =
        model_.activation_bytes(subset.dataset->shape(ids), kernels_).as_configured;
    if (bytes <= most) continue;
    most = bytes;
    largest = std::move(ids);
  }
  return largest;
}

void MemoryBudget::refuse_validation(const Subset& subset, const data::Microbatch& ids) const {
  const int64_t fits = longest_that_fits(model_, kernels_, subset, room_);
  const WorkUnit unit = subset.dataset->unit();
  throw UserError(
      {.what = fmt::format(
           "validation on '{}' runs out of memory for {}, with {} to spare", subset.name,
           ids.size() == 1 ? fmt::format("one {} alone", unit.row()) : "a whole batch",
           describe_bytes(room_)),
       .where = subset.dataset->describe(ids.front()),
       .fix = fits == 0
                  ? fmt::format("cut the {} shorter, or give each rank more memory", unit.rows)
                  : fmt::format("cut long {} shorter; or skip them, with "
                                "dataset.max_tokens_valid={} "
                                "dataset.skip_invalid_size_inputs_valid_test=true",
                                unit.rows, fits)});
}

bool MemoryBudget::attempt(const Pass& pass, const Dataset& dataset,
                           const std::function<void()>& run) {
  try {
    memory_.run_limited(run);
    return true;
  } catch (const std::exception& error) {
    if (!is_out_of_memory(error)) throw;
  }

  memory_.release_cache();
  if (pass.parts.size() > 1) {
    merged_budget_ = estimate(pass.parts) / 4 * 3;
    return false;
  }
  const Batch& piece = pass.parts.front().batch;
  if (recomputes(pass)) {
    throw RunError(
        {.what = fmt::format("out of memory for a batch that cannot be split, with its "
                             "activations recomputed and {} to spare",
                             describe_bytes(room_)),
         .where = dataset.describe(piece.ids.front()),
         .fix = "lower dataset.max_tokens, and raise optimization.update_freq to match"});
  }
  if (splits_ && piece.size() == 1) {
    throw RunError(
        {.what = fmt::format("out of memory for one {} alone, with {} to spare",
                             dataset.unit().row(), describe_bytes(room_)),
         .where = dataset.describe(piece.ids.front()),
         .fix = fmt::format("set model.checkpoint_activations=true, or cut the {} shorter",
                            dataset.unit().row())});
  }
  // Strictly below the estimate, even if that is 0, or the same pass would be tried for ever.
  budget_ = std::min(budget_, estimate(pass.parts) / 4 * 3 - 1);
  return false;
}

}  // namespace fairtrain::train
