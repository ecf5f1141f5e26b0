#pragma once

#include <optional>
#include <string>

#include "fairtrain/capabilities/sequence_generator.h"
#include "fairtrain/config/section.h"
#include "fairtrain/core/evaluation.h"
#include "fairtrain/decode/sentence_beam.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::tasks {

/// fairseq's --eval-bleu and the options that go with it.
struct ValidationBleu {
  decode::BeamOptions search;
  std::string post_process;
  std::optional<std::string> moses_language;  ///< Set if Moses' tokenizer is to be undone.
  bool tokenized = false;                     ///< The words are scored as they are, without 13a.
  bool prints_samples = false;

  /// Nothing unless task.eval_bleu is on.
  static std::optional<ValidationBleu> declare(config::Section& task);

  /// Decodes each validation batch, and logs the subset's `bleu`.
  Evaluation evaluation(const SequenceGenerator& model, const text::Dictionary& dictionary) const;
};

}  // namespace fairtrain::tasks
