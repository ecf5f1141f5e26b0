#include <cmath>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/nn/blocks.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::nn {
namespace {

/// 1, ..., base^(-(width - 2) / width), in fp32.
at::Tensor falling_frequencies(int64_t width, double base, const at::Tensor& beside) {
  return at::arange(0, width, 2, beside.options().dtype(at::kFloat))
      .mul(-std::log(base) / static_cast<double>(width))
      .exp();
}

/// Turns scores by query and distance, [heads, n, 2n] for the distances 1 - n to n, into scores by
/// query and key, [heads, n, n]. Reading the rows one element shorter shifts each by one more.
at::Tensor distances_to_keys(const at::Tensor& scores) {
  const int64_t n = scores.size(1);
  return scores.flatten(1)
      .narrow(1, n - 1, n * (2 * n - 1))
      .unflatten(1, {n, 2 * n - 1})
      .narrow(2, 0, n)
      .contiguous();
}

/// WavLM's bucket of each distance. Each direction has half of them: one for each short distance,
/// and then ranges that grow geometrically.
at::Tensor buckets_of(const at::Tensor& distances, const LayerVariant& variant) {
  const int64_t each_way = variant.buckets / 2, exact = each_way / 2;
  const at::Tensor size = distances.abs();
  const at::Tensor far =
      size.clamp_min(exact)
          .to(at::kFloat)
          .div(exact)
          .log()
          .div(std::log(static_cast<double>(variant.farthest_bucket) / static_cast<double>(exact)))
          .mul(each_way - exact)
          .add(exact)
          .to(at::kLong);
  return at::where(size.lt(exact), size, far.clamp_max(each_way - 1))
      .add(distances.gt(0).mul(each_way));
}

class PositionalAttention : public Block {
 public:
  PositionalAttention(const Scope& layer, const LayerShape& shape, double dropout, InitStyle style)
      : shape_(shape), head_width_(shape.width / shape.heads), dropout_(dropout) {
    const Scope scope = layer.child("self_attn");
    const int64_t width = shape.width;
    const Init start = weight_init(style, xavier_uniform(width, width));
    const auto linear = [&](const std::string& role) {
      return Linear::make(
          scope.child(shape.variant.is_conformer() ? "linear_" + role : role + "_proj"), width,
          width, start);
    };
    queries_ = linear("q");
    keys_ = linear("k");
    values_ = linear("v");
    if (positions() == Positions::kRelative) {
      distance_projection_ =
          Linear::make(scope.child("linear_pos"), width, width, start, std::nullopt);
      content_shift_ = scope.add("pos_bias_u", {shape.heads, head_width_},
                                 xavier_uniform(head_width_, shape.heads));
      distance_shift_ = scope.add("pos_bias_v", {shape.heads, head_width_},
                                  xavier_uniform(head_width_, shape.heads));
    } else if (positions() == Positions::kRelativeKey) {
      distance_keys_ =
          scope.add("distance_embedding.weight",
                    {shape.variant.keys_before + shape.variant.keys_after + 1, head_width_},
                    Init::normal(0.02));
    } else if (positions() == Positions::kGatedBuckets) {
      gate_projection_ = Linear::make(scope.child("grep_linear"), head_width_, 8, start);
      gate_gain_ = scope.add("grep_a", {1, shape.heads, 1, 1}, Init::constant(1));
    }
    output = linear("out");
    norm = LayerNorm::make(layer.child("self_attn_layer_norm"), width);
    dropout_name = "attention output";
  }

  ops::Branch hidden(const at::Tensor& x, const BlockRun& run) const override {
    const ops::Boundaries& bounds = run.context.boundaries;
    const auto project = [&](const at::Tensor& rows, const Linear& linear) {
      return by_head(ops::linear(rows, linear.factored(), run.kernels));
    };
    // The Conformers rotate the input of the projections, and not their output.
    const at::Tensor placed = positions() == Positions::kRotary ? rotated(x, bounds.lengths) : x;
    const at::Tensor queries = project(placed, queries_);
    ops::AttentionOptions options{.dropout = run.dropout(dropout_, "attention")};
    if (shape_.variant.scores_pairs()) options.bias = pair_scores(x, queries, bounds.lengths);
    return {ops::attention(content_shift_.defined() ? queries.add(content_shift_) : queries,
                           project(placed, keys_), project(x, values_), bounds, bounds, options),
            x};
  }

  OpUses tuned_ops() const override { return {}; }

 private:
  using Positions = LayerVariant::Positions;

  Positions positions() const { return shape_.variant.positions; }
  at::Tensor by_head(const at::Tensor& rows) const {
    return rows.unflatten(1, {shape_.heads, head_width_});
  }

  at::Tensor rotated(const at::Tensor& x, const std::vector<int64_t>& lengths) const {
    const at::Tensor frames =
        upload(ops::runs(std::vector<int64_t>(lengths.size()), lengths), x.device());
    const at::Tensor angles =
        frames.to(at::kFloat)
            .outer(falling_frequencies(head_width_, static_cast<double>(shape_.variant.rotary_base),
                                       x))
            .unsqueeze(1);
    const at::Tensor cosine = angles.cos().to(x.scalar_type()),
                     sine = angles.sin().to(x.scalar_type());
    const std::vector<at::Tensor> halves = by_head(x).chunk(2, 2);
    return at::cat({halves[0].mul(cosine).sub(halves[1].mul(sine)),
                    halves[1].mul(cosine).add(halves[0].mul(sine))},
                   2)
        .flatten(1);
  }

  /// A pair's score is the product of a vector for its query, [rows, heads, n], with one for its
  /// distance, [distances, heads, n]. This returns both.
  std::pair<at::Tensor, at::Tensor> factors(const at::Tensor& x, const at::Tensor& queries,
                                            const at::Tensor& distances) const {
    const LayerVariant& variant = shape_.variant;
    const double scale = 1 / std::sqrt(head_width_);
    if (positions() == Positions::kRelative) {
      const at::Tensor angles =
          distances.neg().to(at::kFloat).outer(falling_frequencies(shape_.width, 10'000, x));
      const at::Tensor waves =
          at::stack({angles.sin(), angles.cos()}, 2).flatten(1).to(x.scalar_type());
      return {queries.add(distance_shift_), by_head(distance_projection_(waves)).mul(scale)};
    }
    if (positions() == Positions::kRelativeKey) {
      const at::Tensor rows =
          distances.clamp(-variant.keys_before, variant.keys_after).add(variant.keys_before);
      return {queries, distance_keys_.index_select(0, rows).mul(scale).unsqueeze(1)};
    }
    const std::vector<at::Tensor> gates =
        gate_projection_(by_head(x)).unflatten(2, {2, 4}).sum(3).sigmoid().chunk(2, 2);
    return {gates[0].mul(gates[1].mul(gate_gain_.view({-1, 1})).sub(1)).add(2),
            shape_.bucket_scores.index_select(0, buckets_of(distances, variant)).unsqueeze(2)};
  }

  std::function<at::Tensor(size_t)> pair_scores(const at::Tensor& x, const at::Tensor& queries,
                                                const std::vector<int64_t>& lengths) const {
    const int64_t longest = std::ranges::max(lengths);
    const auto [of_queries, of_distances] =
        factors(x, queries, at::arange(1 - longest, longest + 1, x.options().dtype(at::kLong)));
    return [sequences = of_queries.split_with_sizes(lengths),
            table = of_distances.permute({1, 2, 0}), longest](size_t i) {
      const int64_t n = sequences[i].size(0);
      return distances_to_keys(
          sequences[i].transpose(0, 1).matmul(table.narrow(2, longest - n, 2 * n)));
    };
  }

  LayerShape shape_;
  int64_t head_width_;
  double dropout_;
  Linear queries_;
  Linear keys_;
  Linear values_;
  // For Positions::kRelative.
  Linear distance_projection_;  ///< Projects the distances' sinusoids.
  at::Tensor content_shift_;    ///< Added to the queries that meet keys.
  at::Tensor distance_shift_;   ///< Added to the queries that meet distances.
  // For Positions::kRelativeKey.
  at::Tensor distance_keys_;
  // For Positions::kGatedBuckets.
  Linear gate_projection_;
  at::Tensor gate_gain_;
};

}  // namespace

std::unique_ptr<Block> make_positional_attention(const Scope& layer, const LayerShape& shape,
                                                 const TransformerDropouts& dropouts,
                                                 InitStyle style) {
  return std::make_unique<PositionalAttention>(layer, shape, dropouts.attention, style);
}

}  // namespace fairtrain::nn
