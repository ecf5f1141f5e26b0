#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/core/evaluation.h"
#include "fairtrain/decode/ctc/decoder.h"

namespace fairtrain::criteria {

/// Decodes CTC logits. A hypothesis's symbols are always the greedy ones. Its text is the beam
/// search's result, if a search is configured.
class CtcGenerator : public Generator {
 public:
  /// `output` names the logits among the criterion's outputs. `dictionary` must outlive this.
  CtcGenerator(std::string output, const text::Dictionary& dictionary, std::string post_process,
               const std::optional<decode::SearchOptions>& search);

  std::vector<Hypothesis> generate(const Pass& pass, const Outputs& outputs) const override;
  std::string describe_inputs() const override;

 private:
  std::string output_;
  const text::Dictionary& dictionary_;
  std::string post_process_;
  std::optional<decode::SearchOptions> search_;
  std::optional<decode::Decoder> searcher_;
};

}  // namespace fairtrain::criteria
