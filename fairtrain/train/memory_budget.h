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
  int64_t shardable;  ///< The part of the optimizer's that the ranks could share, but do not.

  int64_t total() const { return weights + gradients + optimizer; }
};

/// Decides how much of a microbatch goes through the model at once. Where the loss couples
/// utterances all of it does, and activations are recomputed instead.
class MemoryBudget {
 public:
  /// Logs what training on `subset` will take of the `limit` bytes that the rank may use. Throws
  /// UserError, with the remedies that would be enough, if no split makes it fit.
  MemoryBudget(Memory& memory, int64_t limit, const FixedMemory& fixed, const Model& model,
               const Criterion& criterion, const Subset& subset, int ranks);

  /// The batch in as few pieces as the estimate allows; usually one.
  std::vector<Batch> split(const Batch& batch) const;

  /// Whether a pass over `piece` fits only with Step::recompute.
  bool recomputes(const Batch& piece) const;

  /// Runs one pass over `piece`. If memory runs out, returns false, and later passes take less.
  /// Throws RunError if this one could not have.
  bool attempt(const Batch& piece, const Dataset& dataset, const std::function<void()>& pass);

  int64_t peak_bytes() const { return memory_.peak_bytes(); }

 private:
  int64_t estimate(const Batch& piece) const;

  Memory& memory_;
  const Model& model_;
  bool splits_;
  int64_t room_;    ///< What a pass may take.
  int64_t budget_;  ///< What a piece may be estimated at. Falls if the estimate proves too low.
};

}  // namespace fairtrain::train
