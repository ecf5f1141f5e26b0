#pragma once

#include <string>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/core/runtime.h"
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

  /// The loss summed over the batch, in nats, as an fp32 scalar. Its count goes to kSampleSize.
  virtual at::Tensor loss(const Batch& batch, const Step& step, Tally& tally) const = 0;

  /// Adds fairseq's logged keys, from the statistics of `steps` updates or validation batches.
  virtual void summarize(const report::Totals& totals, double steps,
                         report::Record& record) const = 0;

  /// The keys of a validation by which checkpoints may be ranked.
  virtual std::vector<std::string> scores() const = 0;

  /// If a validation's statistics are those of a model that has not begun to learn: what shows it,
  /// and the usual causes. Else empty.
  virtual std::string diagnose(const report::Totals& /*totals*/) const { return ""; }
};

}  // namespace fairtrain
