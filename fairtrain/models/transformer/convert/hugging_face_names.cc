#include "fairtrain/models/transformer/convert/hugging_face_names.h"

#include <utility>
#include <vector>

#include "fairtrain/base/strings.h"

namespace fairtrain::transformer {
namespace {

/// Parts of names, fairseq's first. No part occurs within the result of an earlier one.
std::vector<std::pair<std::string, std::string>> roberta_name_parts(const std::string& head) {
  return {{"encoder.sentence_encoder.embed_tokens.", "roberta.embeddings.word_embeddings."},
          {"encoder.sentence_encoder.embed_positions.", "roberta.embeddings.position_embeddings."},
          {"encoder.sentence_encoder.layernorm_embedding.", "roberta.embeddings.LayerNorm."},
          {"encoder.sentence_encoder.layers.", "roberta.encoder.layer."},
          {".self_attn.q_proj.", ".attention.self.query."},
          {".self_attn.k_proj.", ".attention.self.key."},
          {".self_attn.v_proj.", ".attention.self.value."},
          {".self_attn.out_proj.", ".attention.output.dense."},
          {".self_attn_layer_norm.", ".attention.output.LayerNorm."},
          {".fc1.", ".intermediate.dense."},
          {".fc2.", ".output.dense."},
          {".final_layer_norm.", ".output.LayerNorm."},
          {"encoder.lm_head.weight", "lm_head.decoder.weight"},
          {"classification_heads." + head + '.', "classifier."}};
}

}  // namespace

std::string roberta_name_in_transformers(const std::string& ours, const std::string& head) {
  std::string name = ours;
  for (const auto& [from, to] : roberta_name_parts(head)) name = replace_all(name, from, to);
  return replace_all(name, "encoder.lm_head.", "lm_head.");
}

std::string roberta_name_in_fairseq(const std::string& theirs, const std::string& head) {
  std::string name = theirs.starts_with("embeddings.") || theirs.starts_with("encoder.")
                         ? "roberta." + theirs
                         : theirs;
  for (const auto& [to, from] : roberta_name_parts(head)) name = replace_all(name, from, to);
  return name.starts_with("lm_head.") ? "encoder." + name : name;
}

std::string activation_in_transformers(const std::string& ours) {
  return ours.starts_with("gelu_") ? "gelu_new" : ours;
}

std::optional<std::string> activation_in_fairseq(const std::string& theirs) {
  if (theirs == "gelu_new" || theirs == "gelu_fast" || theirs == "gelu_pytorch_tanh")
    return "gelu_accurate";
  if (theirs == "gelu" || theirs == "relu" || theirs == "tanh" || theirs == "linear") return theirs;
  return std::nullopt;
}

}  // namespace fairtrain::transformer
