#pragma once

#include "fairtrain/models/zipformer/blocks.h"
#include "fairtrain/models/zipformer/stack_frames.h"

namespace fairtrain::zipformer {

/// A gate, a depthwise convolution and a projection, on [utterances, frames, width]. In a causal
/// model the convolution has two parts: one sees only earlier frames, and the other a whole chunk.
class Convolution {
 public:
  Convolution(const Scope& scope, const StackShape& shape, bool causal);
  /// `memory` is null except in a stream.
  at::Tensor operator()(const at::Tensor& x, const StackFrames& frames, const Run& run,
                        at::Tensor* memory) const;

 private:
  at::Tensor over_earlier_frames(const at::Tensor& x, at::Tensor* memory) const;
  at::Tensor within_chunks(const at::Tensor& x, const StackFrames& frames) const;

  std::string name_;
  int64_t reach_;
  nn::Linear in_;
  at::Tensor edge_scales_;  ///< Only a causal model has this and `causal_`.
  nn::Linear causal_;
  nn::Linear centred_;
  nn::Linear out_;
};

}  // namespace fairtrain::zipformer
