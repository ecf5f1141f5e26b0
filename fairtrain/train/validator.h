#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fairtrain/distributed/replicas/replicas.h"
#include "fairtrain/train/feed.h"
#include "fairtrain/train/memory_budget.h"
#include "fairtrain/train/scoring.h"
#include "fairtrain/train/signals.h"
#include "fairtrain/train/subset.h"

namespace fairtrain::train {

/// One subset's statistics, summed over all ranks.
struct Validation {
  std::string subset;
  report::Totals totals;
  int64_t batches;
  double seconds;
  std::vector<report::Example> examples;  ///< Example transcripts from this rank only.
};

/// Scores the model on the validation subsets. Each utterance counts once, on whichever rank.
class Validator {
 public:
  struct Parts {
    const std::vector<Subset>& subsets;
    const Scoring& scoring;
    distributed::Group& group;
    distributed::Replicas& replicas;
    Loader& loader;
    MemoryBudget& budget;
    Signals& signals;
    Kernels kernels;
  };

  Validator(Parts parts, RandomKey key) : parts_(parts), key_(key) {}

  /// Tries the batches that may not fit in memory. Throws UserError if one does not.
  void require_fit(int64_t updates_done);

  /// Collective: validates on every subset. A stop signal or an error interrupts it, and the result
  /// is then incomplete.
  std::vector<Validation> validate(int64_t updates_done);

 private:
  Validation validate(const Subset& subset, int64_t updates_done);
  /// Returns false if memory ran out.
  bool accumulate(const Subset& subset, int64_t updates_done, Tally& tally);
  /// Returns false if memory ran out.
  bool score(const Pass& pass, const Subset& subset, Tally& tally);

  Parts parts_;
  RandomKey key_;
};

}  // namespace fairtrain::train
