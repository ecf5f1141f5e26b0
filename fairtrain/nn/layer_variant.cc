#include "fairtrain/nn/layer_variant.h"

#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace fairtrain::nn {
namespace {

/// This list and position_names() are in the order of their enums, which index them.
std::vector<std::pair<std::string, LayerVariant::Kind>> layer_kind_names() {
  using enum LayerVariant::Kind;
  return {{"transformer", kTransformer},
          {"trf_adp", kAdapted},
          {"conformer", kConformer},
          {"w2v_bert", kCausalConformer}};
}

std::vector<std::pair<std::string, LayerVariant::Positions>> position_names() {
  using enum LayerVariant::Positions;
  return {{"abs", kNone},
          {"rel_pos", kRelative},
          {"rope", kRotary},
          {"relative_key", kRelativeKey},
          {"gated_buckets", kGatedBuckets}};
}

}  // namespace

LayerVariant LayerVariant::declare(config::Section& section) {
  const auto size = [&](std::string_view key, int64_t fallback, int64_t least,
                        std::string_view help) {
    return section.option(key, fallback, help, config::in_range(static_cast<double>(least), 1e7));
  };
  LayerVariant variant{
      .kind = section.choice("layer_type", layer_kind_names(),
                             "Plain layers, MMS's with adapters, Conformer's or w2v-BERT's."),
      .positions = section.choice("pos_enc_type", position_names(),
                                  "Positions: a convolution before the layers; one of a "
                                  "Conformer's three kinds; or WavLM's."),
      .adapter_width = size("adp_dim", 64, 1, "The adapters' inner width."),
      .depthwise_kernel =
          size("depthwise_conv_kernel_size", 31, 1, "The kernel of a Conformer's convolution."),
      .rotary_base = size("rotary_embedding_base", 10'000, 2, "The base of rope's frequencies."),
      .keys_before = size("left_max_position_embeddings", 64, 0,
                          "The earlier frames that relative_key tells apart."),
      .keys_after = size("right_max_position_embeddings", 8, 0, "The later ones."),
      .buckets = size("num_buckets", 320, 4, "The ranges of distances of gated_buckets."),
      .farthest_bucket =
          size("max_distance", 800, 2, "The distance at which the last of those begins."),
  };
  const auto attention = section.option<std::string>("attn_type", "", "A Conformer needs espnet.");
  if (!variant.is_conformer()) {
    // As in fairseq, a Conformer's positions mean nothing to other layers.
    if (variant.positions != Positions::kGatedBuckets) variant.positions = Positions::kNone;
    section.require(
        variant.positions == Positions::kNone || variant.farthest_bucket > variant.buckets / 4,
        "max_distance", "max_distance must exceed a quarter of num_buckets", "change one of them");
    return variant;
  }
  section.require(
      attention == "espnet" && variant.positions != Positions::kNone &&
          variant.positions != Positions::kGatedBuckets,
      "layer_type",
      "fairtrain does not support conformer layers without positions in their attention",
      fmt::format("set {}=espnet, and {} to rel_pos, rope or relative_key",
                  section.path("attn_type"), section.path("pos_enc_type")));
  section.require(variant.depthwise_kernel % 2 == 1, "depthwise_conv_kernel_size",
                  "a Conformer's kernel must be odd", "set it to 31, for example");
  return variant;
}

config::Value LayerVariant::to_config() const {
  using config::Value;
  Value keys{Value::Map()};
  const auto put = [&](std::string_view key, Value::Data value) {
    keys.put(key, Value(std::move(value)));
  };
  if (kind != Kind::kTransformer)
    put("layer_type", layer_kind_names()[static_cast<size_t>(kind)].first);
  if (kind == Kind::kAdapted) put("adp_dim", adapter_width);
  if (is_conformer()) {
    put("attn_type", std::string("espnet"));
    put("depthwise_conv_kernel_size", depthwise_kernel);
  }
  if (positions != Positions::kNone)
    put("pos_enc_type", position_names()[static_cast<size_t>(positions)].first);
  if (positions == Positions::kRotary) put("rotary_embedding_base", rotary_base);
  if (positions == Positions::kRelativeKey) {
    put("left_max_position_embeddings", keys_before);
    put("right_max_position_embeddings", keys_after);
  }
  if (positions == Positions::kGatedBuckets) {
    put("num_buckets", buckets);
    put("max_distance", farthest_bucket);
  }
  return keys;
}

}  // namespace fairtrain::nn
