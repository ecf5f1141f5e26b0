#pragma once

#include <optional>
#include <vector>

#include "fairtrain/core/kernels.h"
#include "fairtrain/nn/batch_norm.h"
#include "fairtrain/nn/layout.h"
#include "fairtrain/ops/affine.h"

namespace fairtrain::nn {

/// A speech encoder's positions: a grouped convolution over each sequence, and a GELU.
class PositionConvolution {
 public:
  struct Shape {
    int64_t kernel;  ///< With a `depth` above 1, each convolution has `kernel / depth` taps.
    int64_t groups;
    int64_t depth = 1;        ///< Above 1 for data2vec's stack, with a layer norm after each.
    bool batch_norm = false;  ///< A batch norm of the input takes the place of the weight norm.
  };

  PositionConvolution(const Scope& scope, int64_t width, const Shape& shape);

  at::Tensor operator()(const Packed& frames, const Layout& layout, const Step& step) const;

  /// An estimate of what a training pass over so many rows holds, with derived_bytes().
  int64_t activation_bytes(int64_t rows) const;
  /// What is derived from the weights, and so outlasts the pass.
  int64_t derived_bytes(int64_t rows) const;

 private:
  at::Tensor weight_in_effect(const at::Tensor& stored, const Step& step) const;

  std::optional<BatchNorm> batch_norm_;
  std::vector<ops::Affine> convolutions_;
  at::Tensor magnitude_;  ///< The weight norm's gain; undefined without a weight norm.
};

}  // namespace fairtrain::nn
