#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "fairtrain/core/criterion.h"
#include "fairtrain/core/memory.h"
#include "fairtrain/core/model.h"
#include "fairtrain/train/subset.h"

namespace fairtrain::train {

/// What a rank holds for the whole run, in bytes.
struct FixedMemory {
  int64_t weights;
  int64_t gradients;
  int64_t optimizer;
  int64_t shardable;  ///< The optimizer state that could be sharded over ranks, but is not.

  int64_t total() const { return weights + gradients + optimizer; }
};

/// Decides how much goes through the model at once: a piece of a microbatch, or several
/// microbatches. Where the model or the loss couples utterances a microbatch stays whole, and its
/// activations are recomputed instead.
class MemoryBudget {
 public:
  struct Settings {
    int64_t limit;  ///< The bytes that the rank may use.
    FixedMemory fixed;
    int ranks = 1;
    Kernels kernels;
    bool merges = false;
  };

  /// Logs what training on `subset` will take. Throws UserError, with the remedies that would be
  /// enough, if no split makes it fit.
  MemoryBudget(Memory& memory, const Settings& settings, const Model& model,
               const Criterion& criterion, const Subset& subset);

  /// Logs how far a rank's `microbatches` of an update will be merged, if at all.
  void announce_merging(int64_t microbatches) const;

  /// The batch in as few pieces as the estimate allows; usually one.
  std::vector<Batch> split(const Batch& batch) const;
  /// Whether `piece` may join the parts that `pass` has.
  bool can_merge(const Pass& pass, const Batch& piece) const;
  /// Whether `pass` fits only with Step::recompute.
  bool recomputes(const Pass& pass) const;

  /// The largest batch of a validation subset that cannot be split, unless it surely fits. The
  /// estimate is for training, which takes more, so only a trial can tell.
  std::optional<data::Microbatch> doubtful_batch(const Subset& subset) const;
  /// The error for a doubtful_batch() that did not fit.
  [[noreturn]] void refuse_validation(const Subset& subset, const data::Microbatch& ids) const;

  /// Calls `run`, which makes `pass`. If memory runs out, returns false, and later passes take
  /// less. Throws RunError if this pass cannot be made smaller.
  bool attempt(const Pass& pass, const Dataset& dataset, const std::function<void()>& run);

  int64_t peak_bytes() const { return memory_.peak_bytes(); }

 private:
  /// The bytes of a pass over `parts` and, if it is not null, `more`.
  int64_t estimate(const std::vector<Pass::Part>& parts, const Batch* more = nullptr) const;

  Memory& memory_;
  const Model& model_;
  Kernels kernels_;
  bool splits_;
  int64_t fixed_;
  int64_t room_;           ///< The bytes that a pass may take.
  int64_t budget_;         ///< The largest estimate allowed for a piece. Falls if memory runs out.
  int64_t merged_budget_;  ///< As budget_, for a pass of merged microbatches.
  int64_t largest_ = 0;    ///< The estimate for the largest microbatch.
};

}  // namespace fairtrain::train
