#include "fairtrain/models/zipformer/attention.h"

#include <cmath>

namespace fairtrain::zipformer {
namespace {

at::Tensor with_earlier(const at::Tensor& x, const StackFrames& frames, at::Tensor* memory) {
  return memory != nullptr ? recall(*memory, x, frames.remembered) : x;
}

/// [utterances, frames, heads x width] as [utterances, heads, frames, width].
at::Tensor by_head(const at::Tensor& x, int64_t heads) {
  return x.unflatten(2, {heads, -1}).transpose(1, 2);
}

}  // namespace

AttentionWeights::AttentionWeights(const Scope& scope, const StackShape& shape,
                                   int64_t position_width)
    : name_(name_in(scope)),
      shape_(shape),
      in_(make_weights(
          scope.child("in_proj"),
          {shape.heads * (2 * shape.query_width + shape.position_query_width), shape.width},
          std::pow(shape.query_width, -0.25))),
      positions_(make_weights(scope.child("linear_pos"),
                              {shape.heads * shape.position_query_width, position_width}, 0.05,
                              /*has_bias=*/false)) {}

at::Tensor AttentionWeights::position_scores(const at::Tensor& queries, const at::Tensor& table,
                                             int64_t keys) const {
  // Each query's stretch of the table is the same for all utterances, which so become the rows of
  // one product: [heads, queries, utterances, width] by [heads, queries, width, keys].
  const at::Tensor stretches = project(positions_, table)
                                   .t()
                                   .unflatten(0, {shape_.heads, -1})
                                   .unfold(2, keys, 1)
                                   .flip(2)
                                   .transpose(1, 2);
  return by_head(queries, shape_.heads)
      .permute({1, 2, 0, 3})
      .matmul(stretches)
      .permute({2, 0, 1, 3});
}

at::Tensor AttentionWeights::operator()(const at::Tensor& x, const StackFrames& frames,
                                        const Run& run, at::Tensor* memory) const {
  constexpr double kHiddenScore = -1000;
  const int64_t heads = shape_.heads, width = heads * shape_.query_width;
  const std::vector<at::Tensor> parts =
      project(in_, x).split_with_sizes({width, width, heads * shape_.position_query_width}, 2);
  const at::Tensor own_keys = run.chance.whiten(
      run.chance.balance(parts[1], name_, schedules().keys), name_, schedules().white_keys, heads);
  const at::Tensor keys = with_earlier(own_keys, frames, memory);

  at::Tensor scores = by_head(parts[0], heads).matmul(by_head(keys, heads).transpose(2, 3));
  if (!run.chance.skips(name_ + ".positions", schedules().position_skip))
    scores = scores.add(position_scores(parts[2], frames.positions, keys.size(1)));
  scores = run.chance.penalize(scores, name_);
  return (frames.hidden.defined() ? scores.masked_fill(frames.hidden, kHiddenScore) : scores)
      .softmax(3);
}

SelfAttention::SelfAttention(const Scope& scope, const StackShape& shape)
    : name_(name_in(scope)),
      in_(make_weights(scope.child("in_proj"), {shape.heads * shape.value_width, shape.width})),
      out_(make_weights(scope.child("out_proj"), {shape.width, shape.heads * shape.value_width},
                        0.05)) {}

at::Tensor SelfAttention::operator()(const at::Tensor& x, const at::Tensor& weights,
                                     const StackFrames& frames, const Run& run,
                                     at::Tensor* memory) const {
  const at::Tensor values = by_head(with_earlier(project(in_, x), frames, memory), weights.size(1));
  return run.chance.whiten(project(out_, weights.matmul(values).transpose(1, 2).flatten(2)), name_,
                           schedules().white_attention);
}

NonlinearAttention::NonlinearAttention(const Scope& scope, int64_t width)
    : name_(name_in(scope)),
      in_(make_weights(scope.child("in_proj"), {3 * width / 4 * 3, width})),
      out_(make_weights(scope.child("out_proj"), {width, 3 * width / 4}, 0.05)) {}

at::Tensor NonlinearAttention::operator()(const at::Tensor& x, const at::Tensor& weights,
                                          const StackFrames& frames, const Run& run,
                                          at::Tensor* memory) const {
  const Regularisers& chance = run.chance;
  at::Tensor first_head = weights.select(1, 0);
  if (chance.skips(name_ + ".weights", schedules().even_attention)) {
    const at::Tensor seen = first_head.detach().gt(0);
    first_head = seen.div(seen.sum(2, /*keepdim=*/true)).to(x.scalar_type());
  }
  const std::vector<at::Tensor> parts = project(in_, x).chunk(3, 2);
  const at::Tensor gate =
      chance.balance(parts[0], name_ + ".gate", schedules().attention_gate).tanh();
  const at::Tensor values =
      chance.whiten(parts[1], name_ + ".values", schedules().white_attention_input).mul(gate);
  const at::Tensor y =
      project(out_, first_head.bmm(with_earlier(values, frames, memory)).mul(parts[2]));
  return chance.balance(chance.whiten(y, name_, schedules().white_nonlinear_attention), name_,
                        schedules().nonlinear_attention);
}

}  // namespace fairtrain::zipformer
