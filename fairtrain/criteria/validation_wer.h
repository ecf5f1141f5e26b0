#pragma once

#include <optional>
#include <string>

#include "fairtrain/capabilities/sequence_generator.h"
#include "fairtrain/config/section.h"
#include "fairtrain/core/dictionaries.h"
#include "fairtrain/core/evaluation.h"
#include "fairtrain/decode/sentence_beam.h"

namespace fairtrain::criteria {

/// fairseq's task.eval_wer and the options that go with it, for a model with a decoder.
struct ValidationWer {
  bool wanted = false;
  decode::BeamOptions search;
  std::string post_process = "letter";

  static ValidationWer declare(const config::Reader& reader);

  /// How the symbols of `dictionary` join: by `post_process`, unless that finds no word boundary.
  std::string joining(const text::Dictionary& dictionary) const;

  /// The beam search with its error rates; empty unless `wanted`. The arguments must outlive the
  /// result.
  std::vector<Evaluation> evaluations(const SequenceGenerator& model,
                                      const Dictionaries& dictionaries) const;
};

}  // namespace fairtrain::criteria
