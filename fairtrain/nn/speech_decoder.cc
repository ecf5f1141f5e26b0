#include "fairtrain/nn/speech_decoder.h"

#include <cmath>

#include "fairtrain/nn/encoder_training.h"
#include "fairtrain/ops/cross_entropy.h"

namespace fairtrain::nn {

SpeechDecoderOptions SpeechDecoderOptions::declare(config::Section& model) {
  using enum TokenStack::Positions;
  const auto size = [&](std::string_view key, int64_t fallback, std::string_view help) {
    return model.option<int64_t>(key, fallback, help, config::in_range(1, 1U << 20U));
  };
  const auto chance = [&](std::string_view key, std::string_view help) {
    return model.option(key, 0.0, help, config::in_range(0, 1));
  };
  SpeechDecoderOptions options{
      .layers =
          {.layer = {.width = size("decoder_embed_dim", 768, "The decoder's width."),
                     .hidden_width = size("decoder_ffn_embed_dim", 3072,
                                          "The width of the decoder's feed-forward blocks."),
                     .heads = size("decoder_attention_heads", 4, "The decoder's attention heads."),
                     .activation = Activation::kRelu,
                     .norm_first =
                         model.option("decoder_normalize_before", false,
                                      "Normalise before each of the decoder's blocks, not after."),
                     .causal = true,
                     .batched_attention = true},
           .layers = size("decoder_layers", 6, "The decoder's layers."),
           .dropouts =
               {chance("decoder_dropout", "The decoder's dropout before each residual sum."),
                chance("decoder_attention_dropout", "Dropout on the decoder's attention weights."),
                chance("decoder_activation_dropout",
                       "Dropout inside the decoder's feed-forward blocks."),
                chance("decoder_layerdrop", "The chance that a layer of the decoder is skipped.")},
           .style = InitStyle::kPlain,
           .recompute = declare_recomputing(model)},
      .max_positions = size("max_target_positions", 2048,
                            "The most tokens in a transcript, with its end symbol."),
      .shares_output = model.option("share_decoder_input_output_embed", false,
                                    "The output layer's weight is the decoder's embedding."),
  };
  LayerShape& layer = options.layers.layer;
  layer.source_width = layer.width;
  if (model.option("decoder_learned_pos", false,
                   "Learn the decoder's positions, in place of sinusoids."))
    options.positions = kLearned;
  if (model.option("no_token_positional_embeddings", false,
                   "Give the decoder's tokens no positions."))
    options.positions = kNone;
  model.require(
      layer.width % layer.heads == 0, "decoder_attention_heads",
      fmt::format(
          "model.decoder_attention_heads is {}, which does not divide decoder_embed_dim, {}",
          layer.heads, layer.width),
      "change one of them");
  return options;
}

config::Value SpeechDecoderOptions::to_config() const {
  using config::Value;
  return Value(Value::Map{
      {"decoder_embed_dim", Value(width())},
      {"decoder_ffn_embed_dim", Value(layers.layer.hidden_width)},
      {"decoder_attention_heads", Value(layers.layer.heads)},
      {"decoder_normalize_before", Value(layers.layer.norm_first)},
      {"decoder_layers", Value(layers.layers)},
      {"max_target_positions", Value(max_positions)},
      {"share_decoder_input_output_embed", Value(shares_output)},
      {"decoder_learned_pos", Value(positions == TokenStack::Positions::kLearned)},
      {"no_token_positional_embeddings", Value(positions == TokenStack::Positions::kNone)},
  });
}

SpeechDecoder::SpeechDecoder(const Scope& scope, const SpeechDecoderOptions& options,
                             int64_t symbols)
    : stack_(scope, {.layers = options.layers,
                     .symbols = symbols,
                     .embedding_init = embedding_init(1 / std::sqrt(options.width())),
                     .scales_embedding = options.scales_embedding,
                     .positions = options.positions,
                     .position_init = embedding_init(1 / std::sqrt(options.width())),
                     .max_positions = options.max_positions,
                     .ends_in_norm = options.layers.layer.norm_first}),
      output_(options.shares_output ? stack_.embedding()
                                    : scope.add("embed_out", {symbols, options.width()},
                                                Init::normal(1 / std::sqrt(options.width())))) {}

ActivationBytes SpeechDecoder::activation_bytes(const Lengths& targets,
                                                const std::vector<int64_t>& frames,
                                                Kernels kernels) const {
  return stack_.activation_bytes(targets.rows, kernels, frames) +
         ops::cross_entropy_bytes(targets.total(), output_.size(1), output_.size(0),
                                  {output_.device(), output_.scalar_type()}) +
         static_cast<int64_t>(output_.nbytes());  // An embedding's gradient is dense.
}

}  // namespace fairtrain::nn
