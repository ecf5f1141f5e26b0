#pragma once

#include <string>
#include <vector>

#include "fairtrain/core/pass.h"
#include "fairtrain/core/tally.h"
#include "fairtrain/report/record.h"
#include "fairtrain/report/totals.h"

namespace fairtrain {

/// Scores a model on a batch. A loss is a sum and a count; division happens once per update.
class Criterion {
 public:
  virtual ~Criterion() = default;

  /// The names that loss() adds to. They include kSampleSize, "ntokens" and "nsentences".
  virtual std::vector<std::string> statistics() const = 0;

  /// The loss summed over the pass, in nats, as an fp32 scalar. Its count goes to kSampleSize.
  virtual at::Tensor loss(const Pass& pass, Tally& tally) const = 0;
  /// Each way in which loss() itself calls a tuned op.
  virtual OpUses tuned_ops() const { return {}; }

  /// Whether an utterance's loss depends on the others of its microbatch, which then cannot be
  /// split. It never depends on the other parts of a pass.
  virtual bool couples_utterances() const { return false; }

  /// Adds fairseq's logged keys, from the statistics of `steps` updates or validation batches.
  virtual void summarize(const report::Totals& totals, double steps,
                         report::Record& record) const = 0;

  /// The keys of a validation by which checkpoints may be ranked.
  virtual std::vector<std::string> scores() const = 0;

  /// If a validation's statistics are those of a model that has not begun to learn: what shows it,
  /// and the usual causes. Else empty.
  virtual std::string diagnose(const report::Totals& /*totals*/) const { return ""; }

  /// The same for a model that, after so many updates, has collapsed: no score of it is to be
  /// believed. The statistics may also be those of training.
  virtual std::string collapse(const report::Totals& /*totals*/, int64_t /*updates*/) const {
    return "";
  }
};

}  // namespace fairtrain
