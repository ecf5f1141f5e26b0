#include "fairtrain/models/transformer/stacks.h"

#include <cmath>

namespace fairtrain::transformer {

nn::TokenStack make_stack(const Scope& scope, const Shape& shape, Side side, int64_t symbols,
                          const at::Tensor& shared_embedding) {
  using enum nn::TokenStack::Positions;
  const bool decodes = side == Side::kDecoder, plain = shape.kind == Kind::kTransformer;
  const StackShape& stack = decodes ? shape.decoder : shape.encoder;
  const Init init = nn::embedding_init(plain ? 1 / std::sqrt(stack.width) : 0.02);
  // This buffer only gives a checkpoint the tensors of fairseq's.
  scope.buffer("version", {1}, at::kFloat, Init::constant(3));
  return {scope,
          {.layers = {.layer = {.width = stack.width,
                                .hidden_width = stack.hidden_width,
                                .heads = stack.heads,
                                .activation = activation_named(shape.activation),
                                .norm_first = stack.norm_first,
                                .causal = decodes,
                                .source_width = decodes ? shape.encoder.width : 0,
                                .batched_attention = true},
                      .layers = stack.layers,
                      .dropouts = {shape.dropout, shape.attention_dropout, shape.activation_dropout,
                                   stack.layer_drop},
                      .style = plain ? nn::InitStyle::kPlain : nn::InitStyle::kBert,
                      .recompute = shape.recompute},
           .symbols = symbols,
           // fairseq draws BART's embedding again as its output layer, padding row and all.
           .embedding_init =
               shape.kind == Kind::kBart && shape.share_output ? Init::normal(0.02) : init,
           .shared_embedding = shared_embedding,
           .scales_embedding = !shape.no_scale_embedding,
           .normalizes_embedding = shape.layernorm_embedding,
           .positions = shape.no_positions        ? kNone
                        : stack.learned_positions ? kLearned
                                                  : kSinusoids,
           .position_init = init,
           .max_positions = stack.max_positions,
           .ends_in_norm = stack.ends_in_norm()}};
}

}  // namespace fairtrain::transformer
