#include "fairtrain/nn/blocks.h"

#include <utility>
#include <vector>

#include "fairtrain/base/error.h"
#include "fairtrain/ops/dense.h"

namespace fairtrain::nn {
namespace {

/// Some of an attention's projections, such as "k_proj" and "v_proj", as one product.
Linear stacked_projections(const Scope& scope, const std::vector<std::string>& names,
                           int64_t inputs, int64_t width, InitStyle style) {
  std::vector<std::string> weights, biases;
  for (const std::string& name : names) {
    weights.push_back(name + ".weight");
    biases.push_back(name + ".bias");
  }
  Linear stacked{.weight = scope.add_stacked(weights, {width, inputs},
                                             weight_init(style, xavier_uniform(inputs, 3 * width))),
                 .bias = scope.add_stacked(biases, {width}, bias_init(style, inputs))};
  for (int64_t i = 0; i < std::ssize(names); ++i)
    stacked.allow_update(scope.child(names[i]), inputs, width, i * width);
  return stacked;
}

/// What self-attention and cross-attention share.
class Attention : public Block {
 protected:
  Attention(const LayerShape& shape, double dropout) : shape_(shape), dropout_(dropout) {}

  /// Adds the output layer and the norm of the attention `name`.
  void add_ending(const Scope& layer, const std::string& name, InitStyle style) {
    const int64_t width = shape_.width;
    output = Linear::make(layer.child(name).child("out_proj"), width, width,
                          weight_init(style, xavier_uniform(width, width)));
    norm = LayerNorm::make(layer.child(name + "_layer_norm"), width);
  }

  ops::Branch project(const at::Tensor& x, const Linear& linear, Kernels kernels) const {
    if (shape_.norm_first) return {ops::linear(x, linear.factored(), kernels), x};
    return ops::linear_branch(x, linear.factored(), kernels);
  }

  LayerShape shape_;
  double dropout_;
};

class SelfAttention : public Attention {
 public:
  SelfAttention(const Scope& layer, const LayerShape& shape, double dropout, InitStyle style)
      : Attention(shape, dropout),
        keys_values_queries_(stacked_projections(layer.child("self_attn"),
                                                 {"k_proj", "v_proj", "q_proj"}, shape.width,
                                                 shape.width, style)) {
    add_ending(layer, "self_attn", style);
    dropout_name = "attention output";
  }

  ops::Branch hidden(const at::Tensor& x, const BlockRun& run) const override {
    const auto [kvq, input] = project(x, keys_values_queries_, run.kernels);
    const at::Tensor by_head = kvq.view({x.size(0), 3, shape_.heads, -1});
    if (AttentionCache* cache = run.context.cache)
      return {cache->attend_to_own(run.context.layer, by_head), input};
    return {ops::self_attention(
                by_head, run.context.boundaries,
                {shape_.causal, run.dropout(dropout_, "attention"), shape_.batched_attention},
                run.kernels),
            input};
  }

  OpUses tuned_ops() const override {
    OpUses uses = {{TunedOp::kLinear, {shape_.width, 3 * shape_.width}}};
    if (!shape_.causal) {
      uses.push_back({TunedOp::kAttention, {shape_.heads, shape_.width / shape_.heads}, dropout_});
    }
    return uses;
  }

 private:
  Linear keys_values_queries_;
};

class CrossAttention : public Attention {
 public:
  CrossAttention(const Scope& layer, const LayerShape& shape, double dropout, InitStyle style)
      : Attention(shape, dropout),
        keys_values_(stacked_projections(layer.child("encoder_attn"), {"k_proj", "v_proj"},
                                         shape.source_width, shape.width, style)),
        queries_(stacked_projections(layer.child("encoder_attn"), {"q_proj"}, shape.width,
                                     shape.width, style)) {
    add_ending(layer, "encoder_attn", style);
    dropout_name = "cross-attention output";
  }

  ops::Branch hidden(const at::Tensor& x, const BlockRun& run) const override {
    const auto [queries, input] = project(x, queries_, run.kernels);
    const at::Tensor by_head = queries.view({x.size(0), shape_.heads, -1});
    const auto keys_and_values = [&](const at::Tensor& rows) {
      return ops::linear(rows, keys_values_.factored(), run.kernels)
          .view({rows.size(0), 2, shape_.heads, -1});
    };
    if (AttentionCache* cache = run.context.cache)
      return {cache->attend_to_source(run.context.layer, by_head, keys_and_values), input};
    const std::optional<Source>& source = run.context.source;
    FT_CHECK(source.has_value(), "cross-attention was given no source");
    const std::vector<at::Tensor> kv = keys_and_values(source->values).unbind(1);
    return {ops::attention(by_head, kv[0], kv[1], run.context.boundaries, source->boundaries,
                           {.dropout = run.dropout(dropout_, "cross-attention"),
                            .batched = shape_.batched_attention}),
            input};
  }

  OpUses tuned_ops() const override {
    return {{TunedOp::kLinear, {shape_.source_width, 2 * shape_.width}},
            {TunedOp::kLinear, {shape_.width, shape_.width}}};
  }

 private:
  Linear keys_values_;
  Linear queries_;
};

class FeedForward : public Block {
 public:
  FeedForward(const Scope& layer, const LayerShape& shape, double dropout, InitStyle style,
              const FeedForwardNames& names)
      : shape_(shape), dropout_(dropout), activation_noise_(names.noise + "activation") {
    const auto linear = [&](const std::string& name, int64_t inputs, int64_t outputs) {
      return Linear::make(layer.child(name), inputs, outputs,
                          weight_init(style, fan_in_uniform(inputs)), bias_init(style, inputs));
    };
    expand_ = linear(names.expand, shape.width, shape.hidden_width);
    output = linear(names.output, shape.hidden_width, shape.width);
    norm = LayerNorm::make(layer.child(names.norm), shape.width);
    dropout_name = names.noise + "output";
  }

  ops::Branch hidden(const at::Tensor& x, const BlockRun& run) const override {
    const ops::Dropout dropout = run.dropout(dropout_, activation_noise_);
    if (shape_.activation == Activation::kGelu) {
      return ops::linear_gelu(x, expand_.factored(), dropout, !shape_.norm_first, run.kernels);
    }
    const at::Tensor expanded = ops::linear(x, expand_.factored(), run.kernels);
    // ReLU's gradient needs only its output, so it may overwrite its input even in training.
    const bool in_place = shape_.activation == Activation::kRelu;
    return {
        ops::dropout(in_place ? expanded.relu_() : activate(expanded, shape_.activation), dropout),
        x};
  }

  OpUses tuned_ops() const override {
    OpUses uses = {{TunedOp::kLinear, {shape_.width, shape_.hidden_width}}};
    if (shape_.activation == Activation::kGelu) {
      uses.push_back({TunedOp::kBiasGelu, {shape_.hidden_width}, dropout_});
    }
    return uses;
  }

 private:
  LayerShape shape_;
  double dropout_;
  std::string activation_noise_;
  Linear expand_;
};

}  // namespace

Init weight_init(InitStyle style, const Init& plain) {
  return style == InitStyle::kBert ? Init::normal(0.02) : plain;
}

Init bias_init(InitStyle style, int64_t inputs) {
  return style == InitStyle::kBert ? Init::constant(0) : fan_in_uniform(inputs);
}

std::unique_ptr<Block> make_self_attention(const Scope& layer, const LayerShape& shape,
                                           const TransformerDropouts& dropouts, InitStyle style) {
  return std::make_unique<SelfAttention>(layer, shape, dropouts.attention, style);
}

std::unique_ptr<Block> make_cross_attention(const Scope& layer, const LayerShape& shape,
                                            const TransformerDropouts& dropouts, InitStyle style) {
  return std::make_unique<CrossAttention>(layer, shape, dropouts.attention, style);
}

std::unique_ptr<Block> make_feed_forward(const Scope& layer, const LayerShape& shape,
                                         const TransformerDropouts& dropouts, InitStyle style,
                                         const FeedForwardNames& names) {
  return std::make_unique<FeedForward>(layer, shape, dropouts.activation, style, names);
}

std::unique_ptr<Block> make_adapter(const Scope& layer, const LayerShape& shape) {
  LayerShape narrow = shape;
  narrow.hidden_width = shape.variant.adapter_width;
  narrow.activation = Activation::kRelu;
  auto block = make_feed_forward(layer.child("adapter_layer"), narrow, {}, InitStyle::kBert,
                                 {"linear_1", "linear_2", "norm", "adapter "});
  block->has_dropout = false;
  return block;
}

}  // namespace fairtrain::nn
