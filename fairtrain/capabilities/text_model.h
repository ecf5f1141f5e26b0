#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fairtrain/config/value.h"
#include "fairtrain/text/tokenizer.h"

namespace fairtrain {

/// The stream of int64 tokens that a model reads. Each row ends in the end symbol.
inline constexpr std::string_view kSourceText = "source";

/// The text that a model takes and gives.
struct TextFormat {
  int64_t max_source_positions = 0;
  int64_t max_target_positions = 0;
  std::optional<text::Tokenizer> tokenizer;
  std::optional<int64_t> first_token;  ///< Goes before a source that comes as raw text.
  std::optional<int64_t> separator;    ///< Goes before the second sentence of a pair.
  /// Options of decode::BeamOptions that the model's publisher chose. It may be null.
  config::Value generation;
  bool forces_first_token = false;  ///< Output for raw text must begin with `first_token`.
};

/// The capability of reading the stream kSourceText.
class TextModel {
 public:
  static constexpr std::string_view kAbility = "read text";

  virtual ~TextModel() = default;
  virtual const TextFormat& text_format() const = 0;
};

}  // namespace fairtrain
