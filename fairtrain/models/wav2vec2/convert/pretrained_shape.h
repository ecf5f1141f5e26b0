#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/config/value.h"
#include "fairtrain/models/wav2vec2/nn/conv_stack.h"

/// Works out Pretrained::architecture. `source` is the model's path, for origins and errors.
namespace fairtrain::wav2vec2 {

/// Each weight's sizes, under its name in a fairseq pre-training checkpoint.
using WeightShapes = std::map<std::string, std::vector<int64_t>>;

/// As fairseq's `conv_feature_layers`: "[(512,10,5)] + [(512,3,2)] * 4".
std::string conv_layers_text(const std::vector<ConvShape>& layers);

/// Throws the UserError for a model that has `feature`, such as "an unusual norm".
[[noreturn]] void refuse_model(std::string_view feature, const std::string& source);

/// The shape keys among a fairseq pre-training model's options. Throws UserError if the other
/// options ask for something that fairtrain does not support.
config::Value architecture_from_options(const config::Value& options, const std::string& source);

/// What the weights' sizes tell of an encoder: all but its heads, strides, activation and the
/// place of its norms.
struct MeasuredShape {
  std::vector<int64_t> conv_channels;
  std::vector<int64_t> conv_kernels;
  bool conv_bias = false;
  bool conv_layer_norm = false;
  int64_t layers = 0;
  int64_t width = 0;
  int64_t hidden_width = 0;
  int64_t position_kernel = 0;
  int64_t position_groups = 0;

  /// Throws UserError if a weight that every encoder has is missing.
  static MeasuredShape of(const WeightShapes& weights, const std::string& source);

  bool operator==(const MeasuredShape&) const = default;
};

struct PublishedModel {
  std::string_view name;  ///< "Base", "Large" or "X-Large"
  config::Value architecture;
};

/// The published model that has exactly this shape, if any.
std::optional<PublishedModel> published_model(const MeasuredShape& shape,
                                              const std::string& source);

}  // namespace fairtrain::wav2vec2
