#pragma once

#include "fairtrain/models/zipformer/blocks.h"
#include "fairtrain/models/zipformer/stack_frames.h"

namespace fairtrain::zipformer {

/// Each module takes [utterances, frames, width]. `memory` is null except in a stream.

/// Computes the weights, [utterances, heads, queries, keys], that a layer's three attention modules
/// share.
class AttentionWeights {
 public:
  AttentionWeights(const Scope& scope, const StackShape& shape, int64_t position_width);
  at::Tensor operator()(const at::Tensor& x, const StackFrames& frames, const Run& run,
                        at::Tensor* memory) const;

 private:
  at::Tensor position_scores(const at::Tensor& queries, const at::Tensor& table,
                             int64_t keys) const;

  std::string name_;
  StackShape shape_;
  nn::Linear in_;
  nn::Linear positions_;
};

class SelfAttention {
 public:
  SelfAttention(const Scope& scope, const StackShape& shape);
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& weights, const StackFrames& frames,
                        const Run& run, at::Tensor* memory) const;

 private:
  std::string name_;
  nn::Linear in_;
  nn::Linear out_;
};

/// Attention of one head, between two gates.
class NonlinearAttention {
 public:
  NonlinearAttention(const Scope& scope, int64_t width);
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& weights, const StackFrames& frames,
                        const Run& run, at::Tensor* memory) const;

 private:
  std::string name_;
  nn::Linear in_;
  nn::Linear out_;
};

}  // namespace fairtrain::zipformer
