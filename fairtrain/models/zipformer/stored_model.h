#pragma once

#include <optional>

#include "fairtrain/core/family.h"
#include "fairtrain/models/zipformer/model.h"

namespace fairtrain::zipformer {

/// Whether the files hold a Zipformer, of fairtrain's or of icefall's.
bool holds_zipformer(const ModelFiles& files);

/// A Zipformer in a file. Every function may throw UserError.
struct StoredModel {
  std::string source;
  /// The options of fairtrain's run, or those of icefall's flags that still matter.
  config::Value config;
  NamedTensors weights;
  Shape shape;
  int64_t symbols = 0;
  /// icefall's files have none, and its bpe.model may not be where they say.
  std::optional<text::Dictionary> tokens;

  /// `options` replace those of the stored group `model`, and may be null. `tokens_file` may be
  /// empty.
  static StoredModel read(const ModelFiles& files, const config::Value& options = {},
                          const std::filesystem::path& tokens_file = {});

  const text::Dictionary& require_tokens() const;
  std::unique_ptr<Zipformer> build(Runtime runtime) const;
};

}  // namespace fairtrain::zipformer
