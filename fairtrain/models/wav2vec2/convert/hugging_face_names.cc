#include <array>

#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"

namespace fairtrain::wav2vec2 {
namespace {

/// A part of a weight's name, as each library spells it.
struct Renaming {
  std::string_view scope;  ///< How the name begins.
  std::string_view transformers;
  std::string_view fairseq;
};

auto encoder_renamings(bool conv_layer_norm) {
  return std::to_array<Renaming>({
      {"feature_extractor.", ".conv.", ".0."},
      {"feature_extractor.", ".layer_norm.", conv_layer_norm ? ".2.1." : ".2."},
      {"", "feature_projection.layer_norm.", "layer_norm."},
      {"", "feature_projection.projection.", "post_extract_proj."},
      {"", "masked_spec_embed", "mask_emb"},
      {"encoder.", ".pos_conv_embed.conv.", ".pos_conv.0."},
      {"encoder.layers.", ".attention.", ".self_attn."},
      {"encoder.layers.", ".layer_norm.", ".self_attn_layer_norm."},
      {"encoder.layers.", ".feed_forward.intermediate_dense.", ".fc1."},
      {"encoder.layers.", ".feed_forward.output_dense.", ".fc2."},
  });
}

/// Spellings that are accepted on import, but never exported.
constexpr auto kFurtherRenamings = std::to_array<Renaming>({
    {"wav2vec2.", "wav2vec2.", ""},
    {"hubert.", "hubert.", ""},
    {"encoder.", ".parametrizations.weight.original0", ".weight_g"},
    {"encoder.", ".parametrizations.weight.original1", ".weight_v"},
    {"quantizer.", ".codevectors", ".vars"},
    {"", "project_hid.", "final_proj."},
});

}  // namespace

std::string fairseq_weight_name(std::string name, bool conv_layer_norm) {
  const auto apply = [&](const auto& renamings) {
    for (const auto& [scope, from, to] : renamings) {
      const size_t place = name.starts_with(scope) ? name.find(from) : std::string::npos;
      if (place != std::string::npos) name.replace(place, from.size(), to);
    }
  };
  apply(kFurtherRenamings);
  apply(encoder_renamings(conv_layer_norm));
  return name;
}

std::string hugging_face_weight_name(std::string name, bool conv_layer_norm) {
  for (const auto& [scope, to, from] : encoder_renamings(conv_layer_norm)) {
    const size_t place = name.starts_with(scope) ? name.rfind(from) : std::string::npos;
    if (place == std::string::npos || (scope.empty() && place != 0)) continue;
    // ".0." and ".2." may also be a layer's number.
    if (scope == "feature_extractor." && name.find('.', place + from.size()) != name.npos) continue;
    return name.replace(place, from.size(), to);
  }
  return name;
}

}  // namespace fairtrain::wav2vec2
