#include <ATen/ops/glu.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/nn/batch_norm.h"
#include "fairtrain/nn/blocks.h"
#include "fairtrain/ops/depthwise.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::nn {
namespace {

class ConvolutionBlock : public Block {
 public:
  ConvolutionBlock(const Scope& scope, const LayerShape& shape) : activation_(shape.activation) {
    const int64_t width = shape.width, kernel = shape.variant.depthwise_kernel;
    const bool causal = shape.variant.kind == LayerVariant::Kind::kCausalConformer;
    padding_ = causal ? ops::TimePadding{kernel - 1, 0} : ops::TimePadding{kernel / 2, kernel / 2};
    norm = LayerNorm::make(scope.child("layer_norm"), width);
    expand_.weight =
        scope.add("pointwise_conv1.weight", {2 * width, width, 1}, fan_in_uniform(width));
    taps_ = scope.add("depthwise_conv.weight", {width, 1, kernel}, fan_in_uniform(kernel));
    if (causal) {
      layer_norm_ = LayerNorm::make(scope.child("depthwise_layer_norm"), width);
    } else {
      batch_norm_.emplace(scope.child("batch_norm"), width);
    }
    output.weight = scope.add("pointwise_conv2.weight", {width, width, 1}, fan_in_uniform(width));
    dropout_name = "convolution output";
  }

  ops::Branch hidden(const at::Tensor& x, const BlockRun& run) const override {
    const LayerContext& context = run.context;
    const at::Tensor y = convolve(at::glu(ops::linear(x, expand_.factored(), run.kernels)),
                                  context.boundaries.lengths);
    return {activate(batch_norm_ ? batch_norm_->over_parts(y, context.noise.rows(), context.places,
                                                           run.training)
                                 : layer_norm_(y),
                     activation_),
            x};
  }

  OpUses tuned_ops() const override {
    return {{TunedOp::kLinear, {taps_.size(0), 2 * taps_.size(0)}}};
  }

 private:
  /// One convolution takes all sequences, with enough zeros between them that none sees another.
  at::Tensor convolve(const at::Tensor& x, const std::vector<int64_t>& lengths) const {
    std::vector<int64_t> spaced = lengths;
    for (int64_t& length : spaced) length += padding_.before;
    const std::vector<int64_t> starts = ops::starts_of(spaced);
    const at::Tensor rows = upload(ops::runs(starts, lengths), x.device());
    const at::Tensor apart = x.new_zeros({starts.back(), x.size(1)}).index_copy_(0, rows, x);
    return ops::depthwise_convolution(apart.unsqueeze(0), {taps_, x.new_zeros({x.size(1)})},
                                      padding_)
        .squeeze(0)
        .index_select(0, rows);
  }

  Activation activation_;
  ops::TimePadding padding_;
  Linear expand_;
  at::Tensor taps_;
  std::optional<BatchNorm> batch_norm_;
  LayerNorm layer_norm_;  ///< Where there is no batch norm.
};

}  // namespace

std::unique_ptr<Block> make_convolution(const Scope& layer, const LayerShape& shape) {
  return std::make_unique<ConvolutionBlock>(layer.child("conv_module"), shape);
}

}  // namespace fairtrain::nn
