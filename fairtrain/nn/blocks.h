#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fairtrain/nn/attention_cache.h"
#include "fairtrain/nn/layer_variant.h"
#include "fairtrain/nn/layers.h"
#include "fairtrain/ops/attention.h"

/// The residual blocks of a transformer layer, on packed rows. Weights have fairseq's names.
namespace fairtrain::nn {

struct LayerShape {
  int64_t width;
  int64_t hidden_width;
  int64_t heads;
  Activation activation;
  bool norm_first;           ///< Each block's norm comes before it, and not after its residual sum.
  bool causal = false;       ///< Self-attention sees no later row.
  int64_t source_width = 0;  ///< The width of what cross-attention reads; 0 for no such block.
  bool batched_attention = false;  ///< As ops::AttentionOptions::batched.
  LayerVariant variant;
  at::Tensor bucket_scores;  ///< For gated buckets: [buckets, heads], which all layers share.
};

struct TransformerDropouts {
  double residual = 0;
  double attention = 0;
  double activation = 0;
  double layer = 0;
};

/// How the weights are initialised: as BERT's, or as those of a layer that fairseq builds by
/// itself.
enum class InitStyle { kBert, kPlain };

/// What cross-attention reads: a sequence for each sequence of queries.
struct Source {
  at::Tensor values;
  ops::Boundaries boundaries;
};

/// What a layer needs beside its rows.
struct LayerContext {
  ops::Boundaries boundaries;
  ops::Noise noise;  ///< For these rows, and for this layer alone.
  std::optional<Source> source;
  /// While generating, the rows are one step's, and attention reads all else from the cache.
  AttentionCache* cache = nullptr;
  int64_t layer = 0;            ///< The layer's number in the cache.
  std::vector<int64_t> places;  ///< Pass::Part::place for each source of `noise`.
};

/// The arguments that a layer's blocks share in one forward pass.
struct BlockRun {
  LayerContext context;
  bool training;
  Kernels kernels;

  ops::Dropout dropout(double probability, std::string_view name) const {
    return {training ? probability : 0, context.noise.child(name)};
  }
};

/// A block ends in a linear layer, dropout, a residual sum and a norm. The layer applies those,
/// since it can fuse them across blocks.
class Block {
 public:
  virtual ~Block() = default;

  /// Runs the block up to its `output` layer. Returns that layer's input, and the `x` to use in the
  /// residual sum.
  virtual ops::Branch hidden(const at::Tensor& x, const BlockRun& run) const = 0;
  virtual OpUses tuned_ops() const = 0;

  Linear output;
  LayerNorm norm;
  std::string dropout_name;  ///< Gives this block's residual dropout its own random stream.
  bool has_dropout = true;
  double output_scale = 1;  ///< Multiplies the output layer's result.
};

/// The initial values of a block's weight or bias in this style.
Init weight_init(InitStyle style, const Init& plain);
Init bias_init(InitStyle style, int64_t inputs);

/// The names within a layer of a feed-forward block's parts. The defaults are a transformer's.
struct FeedForwardNames {
  std::string expand = "fc1";
  std::string output = "fc2";
  std::string norm = "final_layer_norm";
  std::string noise;  ///< Gives each feed-forward block of a layer its own dropout masks.
};

/// These build one block each, and add its weights under `layer`.
std::unique_ptr<Block> make_self_attention(const Scope& layer, const LayerShape& shape,
                                           const TransformerDropouts& dropouts, InitStyle style);
std::unique_ptr<Block> make_cross_attention(const Scope& layer, const LayerShape& shape,
                                            const TransformerDropouts& dropouts, InitStyle style);
std::unique_ptr<Block> make_feed_forward(const Scope& layer, const LayerShape& shape,
                                         const TransformerDropouts& dropouts, InitStyle style,
                                         const FeedForwardNames& names = {});
std::unique_ptr<Block> make_adapter(const Scope& layer, const LayerShape& shape);
/// Self-attention with any LayerVariant::Positions but none.
std::unique_ptr<Block> make_positional_attention(const Scope& layer, const LayerShape& shape,
                                                 const TransformerDropouts& dropouts,
                                                 InitStyle style);
/// A Conformer's convolution.
std::unique_ptr<Block> make_convolution(const Scope& layer, const LayerShape& shape);

}  // namespace fairtrain::nn
