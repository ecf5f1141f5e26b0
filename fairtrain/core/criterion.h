#pragma once

#include <string>
#include <vector>

#include "fairtrain/core/evaluation.h"
#include "fairtrain/core/pass.h"
#include "fairtrain/core/tally.h"
#include "fairtrain/report/record.h"
#include "fairtrain/report/totals.h"

namespace fairtrain {

struct Loss {
  at::Tensor sum;  ///< The loss summed over the pass, in nats, as an fp32 scalar.
  Outputs outputs;
};

/// Scores a model on a batch. A loss is a sum and a count; division happens once per update.
class Criterion {
 public:
  virtual ~Criterion() = default;

  /// The names that loss() adds to. They include kSampleSize, "ntokens" and "nsentences".
  virtual std::vector<std::string> statistics() const = 0;

  /// Computes a pass's summed loss, and adds its denominator to the statistic kSampleSize.
  virtual Loss loss(const Pass& pass, Tally& tally) const = 0;
  /// Each way in which loss() itself calls a tuned op.
  virtual OpUses tuned_ops() const { return {}; }

  /// Whether an utterance's loss depends on the others of its microbatch, which then cannot be
  /// split. A loss must never depend on the other microbatches of a merged pass.
  virtual bool couples_utterances() const { return false; }

  /// Adds fairseq's logged keys, from the statistics of `steps` updates or validation batches.
  virtual void summarize(const report::Totals& totals, double steps,
                         report::Record& record) const = 0;

  /// The keys of a validation by which checkpoints may be ranked.
  virtual std::vector<std::string> scores() const = 0;

  /// What validation generates and measures from loss()'s outputs, such as error rates.
  virtual std::vector<Evaluation> evaluations() const { return {}; }

  /// A warning, with the evidence and the usual causes, if a validation's statistics show that the
  /// model has not begun to learn. Otherwise empty.
  virtual std::string stall_warning(const report::Totals& /*totals*/) const { return ""; }

  /// A warning if the training or validation statistics show that the model has collapsed, so that
  /// its scores mean nothing. Otherwise empty. `updates` is the number of updates so far.
  virtual std::string collapse_warning(const report::Totals& /*totals*/,
                                       int64_t /*updates*/) const {
    return "";
  }
};

}  // namespace fairtrain
