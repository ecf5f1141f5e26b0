#pragma once

#include <string>
#include <vector>

#include "fairtrain/core/evaluation.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::criteria {

/// fairseq's three error rates. `uer` is that of a hypothesis's symbols, `raw_wer` that of the
/// words which they spell, and `wer` that of its text, which a language model may have improved.
class ErrorRates : public Metric {
 public:
  /// The references are in `stream`. `prefix` begins the names of the statistics and logged keys.
  /// `dictionary` must outlive this.
  ErrorRates(std::string stream, std::string prefix, const text::Dictionary& dictionary,
             std::string post_process);

  std::vector<std::string> statistics() const override;
  void count(const Pass& pass, const std::vector<Hypothesis>& hypotheses,
             Tally& tally) const override;
  void summarize(const report::Totals& totals, report::Record& record) const override;
  std::vector<std::string> scores() const override;

 private:
  std::string name(std::string_view stem) const { return prefix_ + std::string(stem); }

  std::string stream_;
  std::string prefix_;
  const text::Dictionary& dictionary_;
  std::string post_process_;
};

}  // namespace fairtrain::criteria
