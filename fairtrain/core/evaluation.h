#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fairtrain/core/pass.h"
#include "fairtrain/core/tally.h"

/// What validation measures beside the loss. A Generator makes hypotheses, and a Metric scores
/// them.
namespace fairtrain {

/// What a criterion computed on the way to its loss, such as logits, by a name of its choice.
using Outputs = std::map<std::string, Packed, std::less<>>;

/// A model's decoded output for one utterance.
struct Hypothesis {
  std::vector<int64_t> symbols;
  std::string text;
};

class Generator {
 public:
  virtual ~Generator() = default;

  /// A hypothesis for each of the pass's utterances. It may read the criterion's `outputs` for this
  /// pass, or run the model itself.
  virtual std::vector<Hypothesis> generate(const Pass& pass, const Outputs& outputs) const = 0;

  /// Identifies the files that the generator reads, such as a language model, wherever they are
  /// stored. All ranks must agree on it.
  virtual std::string describe_inputs() const { return "none"; }
};

/// A score that follows from sums over utterances, as the word error rate and BLEU do.
class Metric {
 public:
  virtual ~Metric() = default;

  /// The names that count() adds to.
  virtual std::vector<std::string> statistics() const = 0;
  /// Compares the hypotheses with the references in `pass`.
  virtual void count(const Pass& pass, const std::vector<Hypothesis>& hypotheses,
                     Tally& tally) const = 0;

  /// Adds the logged keys, from the statistics of a whole subset.
  virtual void summarize(const report::Totals& totals, report::Record& record) const = 0;
  /// The logged keys by which checkpoints may be ranked.
  virtual std::vector<std::string> scores() const = 0;
};

struct Evaluation {
  std::shared_ptr<const Generator> generator;
  std::shared_ptr<const Metric> metric;
};

}  // namespace fairtrain
