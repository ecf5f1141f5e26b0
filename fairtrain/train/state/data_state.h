#pragma once

#include <cstdint>

#include "fairtrain/checkpoint/node.h"
#include "fairtrain/data/update_plan.h"
#include "fairtrain/train/subset.h"

namespace fairtrain::train {

/// Stores a place in the training data as the utterances that its epoch still has. So whatever
/// changes before the run resumes, the epoch sees each utterance once.
class DataState {
 public:
  /// Up to `most_listed` utterances are stored as their microbatches, at eight bytes each. More are
  /// stored as one bit for each row of the manifest, and the epoch is planned again on restoring.
  explicit DataState(const Subset& subset, int64_t most_listed = 1 << 20);

  checkpoint::Node save(const data::Position& position) const;

  /// If the batches' limits have changed, the utterances that are left are batched anew.
  data::Position restore(const checkpoint::Node& state, RandomKey key) const;

  /// Whether the manifest's rows differ from those of `state`. Its epoch then starts over.
  bool rows_changed(const checkpoint::Node& state) const;

 private:
  /// The place at which a run of fairseq's stopped, if the dataset has its batches.
  data::Position continue_fairseq(int64_t epoch, int64_t batches_done) const;
  /// Removes the ids that are not in use now. Returns true if it removed none.
  bool keep_usable(std::vector<int64_t>& ids) const;

  const Subset& subset_;
  int64_t most_listed_;
  int64_t batches_digest_;
  int64_t lengths_digest_;
};

}  // namespace fairtrain::train
