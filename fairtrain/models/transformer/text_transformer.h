#pragma once

#include <memory>
#include <optional>

#include "fairtrain/capabilities/text_model.h"
#include "fairtrain/capabilities/token_predictor.h"
#include "fairtrain/core/model.h"
#include "fairtrain/models/transformer/shape.h"
#include "fairtrain/tasks/text/text_task.h"

namespace fairtrain::transformer {

/// All that decides a text model's tensors, and how it reads text.
struct Blueprint {
  Shape shape;  ///< Its positions are known.
  int64_t source_symbols = 0;
  int64_t target_symbols = 0;
  TextFormat format;  ///< Its positions are taken from `shape`.
  std::optional<tasks::ClassificationHead> head;
};

/// What the family's two kinds of model share.
class TextTransformer : public Model, public TextModel, public TokenPredictor {
 public:
  /// Its parameters are not yet allocated.
  static std::unique_ptr<TextTransformer> make(const Blueprint& blueprint, Runtime runtime);

  const TextFormat& text_format() const override { return blueprint_.format; }
  void describe(config::Value& config) const override;
  checkpoint::Attachments attachments() const override;

 protected:
  TextTransformer(Blueprint blueprint, Runtime runtime);

  const Blueprint& blueprint() const { return blueprint_; }
  /// The tokens of all the pass's sources, end to end.
  static Packed packed_sources(const Pass& pass);

 private:
  Blueprint blueprint_;
};

}  // namespace fairtrain::transformer
