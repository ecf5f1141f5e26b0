#include "fairtrain/models/zipformer/convolution.h"

#include <ATen/ops/constant_pad_nd.h>

#include "fairtrain/ops/depthwise.h"
#include "fairtrain/ops/swoosh.h"

namespace fairtrain::zipformer {

Convolution::Convolution(const Scope& scope, const StackShape& shape, bool causal)
    : name_(name_in(scope)),
      reach_(shape.kernel / 2),
      in_(make_weights(scope.child("in_proj"), {2 * shape.width, shape.width})) {
  const Scope depthwise = scope.child("depthwise_conv");
  if (causal) {
    edge_scales_ =
        depthwise.add("chunkwise_conv_scale", {2, shape.width, shape.kernel}, Init::constant(0));
    causal_ = make_weights(depthwise.child("causal_conv"), {shape.width, 1, reach_ + 1}, 1.0);
  }
  centred_ = make_weights(causal ? depthwise.child("chunkwise_conv") : depthwise,
                          {shape.width, 1, shape.kernel});
  out_ = make_weights(scope.child("out_proj"), {shape.width, shape.width}, 0.05);
}

at::Tensor Convolution::over_earlier_frames(const at::Tensor& x, at::Tensor* memory) const {
  const at::Tensor seen = memory != nullptr ? recall(*memory, x, reach_) : x;
  return ops::depthwise_convolution(seen, causal_.affine(),
                                    {.before = reach_ + x.size(1) - seen.size(1)});
}

at::Tensor Convolution::within_chunks(const at::Tensor& x, const StackFrames& frames) const {
  const int64_t length = x.size(1), missing = (frames.chunk - length % frames.chunk) % frames.chunk;
  const at::Tensor chunks = (missing > 0 ? at::constant_pad_nd(x, {0, 0, 0, missing}) : x)
                                .reshape({-1, frames.chunk, x.size(2)});
  const at::Tensor y = ops::depthwise_convolution(chunks, centred_.affine(), {reach_, reach_})
                           .view({x.size(0), -1, x.size(2)})
                           .narrow(1, 0, length);
  // A learned scale makes up for what the kernel misses near a chunk's edges.
  return y.addcmul(
      y,
      frames.edges[0].matmul(edge_scales_[0].t()).add(frames.edges[1].matmul(edge_scales_[1].t())));
}

at::Tensor Convolution::operator()(const at::Tensor& x, const StackFrames& frames, const Run& run,
                                   at::Tensor* memory) const {
  const Regularisers& chance = run.chance;
  const std::vector<at::Tensor> parts = project(in_, x).chunk(2, 2);
  const at::Tensor gated =
      masked(parts[0].mul(
                 chance.balance(parts[1], name_ + ".gate", schedules().convolution_gate).sigmoid()),
             frames.real);
  const at::Tensor y = edge_scales_.defined()
                           ? over_earlier_frames(gated, memory).add(within_chunks(gated, frames))
                           : ops::depthwise_convolution(gated, centred_.affine(), {reach_, reach_});
  const at::Tensor edited = chance.whiten(chance.balance(y, name_, schedules().depthwise), name_,
                                          schedules().white_module);
  return project(out_, ops::swoosh(edited, ops::kSwooshR, run.step.kernels));
}

}  // namespace fairtrain::zipformer
