#pragma once

#include "fairtrain/app/generate_arguments.h"
#include "fairtrain/inference/text_lines.h"

namespace fairtrain::app {

/// A text model with all that takes it from a line of raw text to its answer: a translation, a
/// summary, a label or filled masks.
class RawTextModel {
 public:
  /// Throws UserError.
  RawTextModel(const GenerateArguments& given, const Catalog& catalog);
  RawTextModel(const RawTextModel&) = delete;
  RawTextModel& operator=(const RawTextModel&) = delete;

  inference::LineEncoder make_encoder() const;
  const inference::Answerer& answerer() const { return answerer_; }

 private:
  bool fills_masks() const;

  inference::TextModels models_;
  TextFormat format_;
  inference::Answerer answerer_;  ///< Refers to `models_`.
};

}  // namespace fairtrain::app
