#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/core/tally.h"
#include "fairtrain/decode/ctc/decoder.h"

namespace fairtrain::criteria {

/// The error rates of one CTC output layer, in validation.
class CtcErrors {
 public:
  /// `prefix` begins the names of its statistics and logged keys. `dictionary` must outlive it.
  CtcErrors(std::string prefix, const text::Dictionary& dictionary, std::string post_process,
            const std::optional<decode::SearchOptions>& search);

  std::vector<std::string> statistics() const;
  std::vector<std::string> scores() const;

  void count(const Packed& logits, const Padded& targets, Tally& tally) const;
  void summarize(const report::Totals& totals, report::Record& record) const;

  /// As Criterion::diagnose.
  std::string diagnose(const report::Totals& totals) const;

 private:
  std::string name(std::string_view stem) const { return prefix_ + std::string(stem); }
  double percent(const report::Totals& totals, std::string_view part, std::string_view whole) const;

  std::string prefix_;
  const text::Dictionary& dictionary_;
  std::string post_process_;
  std::optional<decode::Decoder> searcher_;
};

}  // namespace fairtrain::criteria
