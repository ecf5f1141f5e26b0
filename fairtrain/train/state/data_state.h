#pragma once

#include <cstdint>

#include "fairtrain/checkpoint/node.h"
#include "fairtrain/data/update_plan.h"
#include "fairtrain/train/subset.h"

namespace fairtrain::train {

/// Stores a place in the training data as the microbatches that its epoch still has. So whatever
/// changes before the run resumes, the epoch sees each utterance once.
class DataState {
 public:
  explicit DataState(const Subset& subset);

  checkpoint::Node save(const data::Position& position) const;

  /// If the batches' limits have changed, the utterances that are left are batched anew.
  data::Position restore(const checkpoint::Node& state, RandomKey key) const;

 private:
  const Subset& subset_;
  int64_t batches_digest_;
  int64_t lengths_digest_;
};

}  // namespace fairtrain::train
