#pragma once

#include <optional>
#include <vector>

#include "fairtrain/core/pass.h"
#include "fairtrain/core/runtime.h"
#include "fairtrain/data/clips/clip_format.h"
#include "fairtrain/models/av_hubert/architecture.h"
#include "fairtrain/nn/batch_norm.h"

namespace fairtrain::av_hubert {

/// From pictures of a mouth to a vector for each frame: a convolution over five frames, and then
/// ResNet-18 on each frame alone.
class ResNet {
 public:
  ResNet(const Scope& scope, const Architecture& architecture, const data::ClipFormat& format);

  struct Input {
    const Padded& video;
    const std::vector<int64_t>& sources;  ///< Choices::video_sources
    /// How many frames of each clip to compute. In training these are all that the batch norms see.
    const std::vector<int64_t>& computed;
    int64_t place;  ///< Pass::Part::place
  };

  /// [computed frames, channels]. With `recompute`, a block keeps only its input.
  at::Tensor operator()(const Input& input, const Step& step, bool recompute) const;

  /// The memory of a training pass for each frame.
  struct FrameBytes {
    int64_t kept;       ///< For the backward pass.
    int64_t inputs;     ///< What is kept when recomputing.
    int64_t stem;       ///< The part of `kept` that is the stem's, the largest of any block.
    int64_t transient;  ///< The most that a block needs while it runs.
  };
  FrameBytes bytes_per_frame() const;

 private:
  /// A convolution with its batch norm. The stem's weight has a dimension for time.
  struct Convolution {
    at::Tensor weight;
    nn::BatchNorm norm;
    int64_t stride;
  };

  /// Slopes are undefined for a ReLU.
  struct Block {
    Convolution first;
    at::Tensor first_slopes;
    Convolution second;
    std::optional<Convolution> shortcut;
    at::Tensor second_slopes;
    std::vector<at::Tensor> trained_weights;
  };

  /// Applies a Convolution as the step needs.
  class Convolver;

  at::Tensor stem(const at::Tensor& pictures, const at::Tensor& windows, Convolver& convolve) const;
  static at::Tensor apply(const Block& block, const at::Tensor& x, Convolver& convolve);

  data::ClipFormat format_;
  Convolution stem_;
  at::Tensor stem_slopes_;
  std::vector<at::Tensor> stem_weights_;
  std::vector<Block> blocks_;
};

}  // namespace fairtrain::av_hubert
