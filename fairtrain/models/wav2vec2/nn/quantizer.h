#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/models/wav2vec2/contrastive_predictor.h"
#include "fairtrain/nn/layers.h"

namespace fairtrain::wav2vec2 {

struct QuantizerShape {
  CodebookShape codebook;
  int64_t inputs;
  int64_t outputs;  ///< The output width, a multiple of the number of groups.
  int64_t depth = 1;
  int64_t hidden_factor = 3;  ///< A hidden layer's width, as a multiple of `inputs`.
};

/// Product quantisation: each frame becomes one learned vector from each group, end to end.
class Quantizer {
 public:
  struct Result {
    at::Tensor values;  ///< [frames, outputs]
    at::Tensor codes;   ///< [frames, groups]
    CodebookUse use;
  };

  Quantizer(const Scope& scope, const QuantizerShape& shape);

  /// Gumbel noise for `frames` frames, from the device's generator.
  at::Tensor draw_noise(int64_t frames) const;

  /// With `noise`, samples the codes, and passes on the gradient of a softmax at `temperature`.
  /// Without `noise`, takes the likeliest codes.
  Result operator()(const at::Tensor& x, const at::Tensor& noise, double temperature) const;

 private:
  CodebookShape codebook_;
  at::Tensor vectors_;
  std::vector<nn::Linear> scoring_;
};

}  // namespace fairtrain::wav2vec2
