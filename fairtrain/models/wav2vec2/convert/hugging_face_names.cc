#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "fairtrain/models/wav2vec2/convert/hugging_face_config.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"

namespace fairtrain::wav2vec2 {
namespace {

/// A part of a weight's name, as each library spells it.
struct Renaming {
  std::string_view scope;  ///< How the name begins.
  std::string transformers;
  std::string fairseq;
};

std::vector<Renaming> encoder_renamings(const Architecture& architecture) {
  constexpr std::string_view kLayers = "encoder.layers.", kAdapter = "adapter.layers.";
  const nn::SpeechTransformerShape& shape = architecture.transformer;
  std::vector<Renaming> all = {
      {"feature_extractor.", ".conv.", ".0."},
      {"feature_extractor.", ".layer_norm.",
       architecture.convolution_norm == FrontEnd::Norm::kEveryLayer ? ".2.1." : ".2."},
      {"", "feature_projection.layer_norm.", "layer_norm."},
      {"", "feature_projection.projection.", "post_extract_proj."},
      {"", "masked_spec_embed", "mask_emb"},
      {kAdapter, ".linear_q.", ".q_proj."},
      {kAdapter, ".linear_k.", ".k_proj."},
      {kAdapter, ".linear_v.", ".v_proj."},
      {kAdapter, ".linear_out.", ".out_proj."},
      {kAdapter, ".ffn.intermediate_dense.", ".fc1."},
      {kAdapter, ".ffn.output_dense.", ".fc2."},
      {kAdapter, ".ffn_layer_norm.", ".final_layer_norm."},
  };
  if (shape.variant.is_conformer()) {
    all.insert(all.end(), {{kLayers, ".ffn1_layer_norm.", ".ffn1.layer_norm."},
                           {kLayers, ".ffn2_layer_norm.", ".ffn2.layer_norm."},
                           {kLayers, ".intermediate_dense.", ".w_1."},
                           {kLayers, ".output_dense.", ".w_2."}});
    return all;
  }
  all.insert(all.end(), {{kLayers, ".attention.", ".self_attn."},
                         {kLayers, ".layer_norm.", ".self_attn_layer_norm."},
                         {kLayers, ".feed_forward.intermediate_dense.", ".fc1."},
                         {kLayers, ".feed_forward.output_dense.", ".fc2."},
                         {kLayers, ".gru_rel_pos_linear.", ".grep_linear."},
                         {kLayers, ".gru_rel_pos_const", ".grep_a"},
                         {kLayers, ".rel_attn_embed.", ".relative_attention_bias."}});
  if (shape.position.batch_norm)
    all.push_back({"encoder.", ".pos_conv_embed.batch_norm.", ".pos_conv.0."});
  if (shape.position.depth == 1) {
    all.push_back({"encoder.", ".pos_conv_embed.conv.",
                   shape.position.batch_norm ? ".pos_conv.1." : ".pos_conv.0."});
    return all;
  }
  for (int64_t i = 0; i < shape.position.depth; ++i) {
    all.push_back({"encoder.", fmt::format(".pos_conv_embed.layers.{}.conv.", i),
                   fmt::format(".pos_conv.{}.0.", i)});
  }
  return all;
}

/// Spellings that are accepted on import, but never exported.
std::vector<Renaming> further_renamings() {
  return {{"encoder.", ".parametrizations.weight.original0", ".weight_g"},
          {"encoder.", ".parametrizations.weight.original1", ".weight_v"},
          {"quantizer.", ".codevectors", ".vars"},
          {"", "project_hid.", "final_proj."}};
}

}  // namespace

std::string fairseq_weight_name(std::string name, const Architecture& architecture) {
  name = without_encoder_prefix(name);
  for (const auto& renamings : {further_renamings(), encoder_renamings(architecture)}) {
    for (const auto& [scope, from, to] : renamings) {
      const size_t place = name.starts_with(scope) ? name.find(from) : std::string::npos;
      if (place != std::string::npos) name.replace(place, from.size(), to);
    }
  }
  return name;
}

std::string hugging_face_weight_name(std::string name, const Architecture& architecture) {
  for (const auto& [scope, to, from] : encoder_renamings(architecture)) {
    const size_t place = name.starts_with(scope) ? name.rfind(from) : std::string::npos;
    if (place == std::string::npos || (scope.empty() && place != 0)) continue;
    // ".0." and ".2." may also be a layer's number.
    if (scope == "feature_extractor." && name.find('.', place + from.size()) != name.npos) continue;
    name.replace(place, from.size(), to);
  }
  return name;
}

}  // namespace fairtrain::wav2vec2
