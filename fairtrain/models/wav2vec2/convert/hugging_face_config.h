/// transformers' config.json for a speech encoder, both ways. Everything here throws UserError.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/convert/pretrained.h"

namespace fairtrain::wav2vec2 {

/// One of transformers' kinds of encoder.
struct HuggingFaceType {
  std::string_view model_type;
  std::string_view class_name;  ///< What the names of its classes begin with.
  std::string_view prefix;      ///< Begins the encoder's weights' names in a model with a head.

  static HuggingFaceType of(const Architecture& architecture, Variant variant);
};

bool is_hugging_face_encoder(std::string_view model_type);
/// A weight's name less any HuggingFaceType::prefix.
std::string without_encoder_prefix(const std::string& name);

struct HuggingFaceConfig {
  bool hubert = false;
  config::Value architecture;
  std::optional<bool> normalize;
  std::optional<int64_t> sample_rate;
  std::vector<std::string> classes;  ///< Those of a model ForSequenceClassification; else empty.
  bool mixes_layers = false;         ///< Its `use_weighted_layer_sum`.
  bool mixes_before_norm = false;    ///< As in PretrainedClassifier.
};

HuggingFaceConfig read_hugging_face_config(const std::filesystem::path& folder);

/// The entries that describe the encoder.
checkpoint::Node::Dict hugging_face_config_of(const Architecture& architecture,
                                              const HuggingFaceType& type);

}  // namespace fairtrain::wav2vec2
