#include "fairtrain/models/transformer/convert/hugging_face_shape.h"

#include "fairtrain/hub/settings.h"
#include "fairtrain/models/transformer/convert/hugging_face_names.h"
#include "fairtrain/models/transformer/stacks.h"

namespace fairtrain::transformer {
namespace {

/// fairseq's options, and their keys in the config.json of an encoder-decoder and of RoBERTa.
using KeyPairs = std::vector<std::pair<const char*, const char*>>;
const KeyPairs kEncoderDecoderKeys = {{"encoder_embed_dim", "d_model"},
                                      {"encoder_layers", "encoder_layers"},
                                      {"decoder_layers", "decoder_layers"},
                                      {"encoder_ffn_embed_dim", "encoder_ffn_dim"},
                                      {"decoder_ffn_embed_dim", "decoder_ffn_dim"},
                                      {"encoder_attention_heads", "encoder_attention_heads"},
                                      {"decoder_attention_heads", "decoder_attention_heads"},
                                      {"encoder_layerdrop", "encoder_layerdrop"},
                                      {"decoder_layerdrop", "decoder_layerdrop"},
                                      {"dropout", "dropout"},
                                      {"attention_dropout", "attention_dropout"},
                                      {"activation_dropout", "activation_dropout"},
                                      {"share_all_embeddings", "tie_word_embeddings"}};
const KeyPairs kRobertaKeys = {{"encoder_embed_dim", "hidden_size"},
                               {"encoder_layers", "num_hidden_layers"},
                               {"encoder_ffn_embed_dim", "intermediate_size"},
                               {"encoder_attention_heads", "num_attention_heads"},
                               {"dropout", "hidden_dropout_prob"},
                               {"attention_dropout", "attention_probs_dropout_prob"},
                               {"pooler_dropout", "classifier_dropout"}};

const char* activation_key(bool has_decoder) {
  return has_decoder ? "activation_function" : "hidden_act";
}

/// The model_type that computes what `blueprint` does, or null.
const char* matching_model_type(const Blueprint& blueprint) {
  const Shape& shape = blueprint.shape;
  const StackShape &encoder = shape.encoder, &decoder = shape.decoder;
  const bool like_bert =
      encoder.learned_positions && shape.layernorm_embedding && !encoder.norm_first;
  if (shape.no_positions) return nullptr;
  if (!shape.has_decoder()) {
    const bool heads_match =
        blueprint.head ? shape.pooler_activation == "tanh" : shape.activation == "gelu";
    return like_bert && shape.no_scale_embedding && heads_match ? "roberta" : nullptr;
  }
  if (encoder.width != decoder.width || encoder.norm_first != decoder.norm_first ||
      encoder.learned_positions != decoder.learned_positions)
    return nullptr;
  if (like_bert) return shape.share_all_embeddings ? "bart" : nullptr;
  if (encoder.learned_positions || shape.layernorm_embedding) return nullptr;
  if (!encoder.norm_first) return "fsmt";
  return shape.share_all_embeddings && encoder.ends_in_norm() && decoder.ends_in_norm() ? "m2m_100"
                                                                                        : nullptr;
}

}  // namespace

Shape shape_of_hugging_face(const std::filesystem::path& folder) {
  using config::Value;
  const hub::Settings settings(folder / "config.json");
  const bool bart = settings.text("model_type") == "bart";
  const auto refuse = [&](const std::string& what) {
    throw UserError({fmt::format("fairtrain does not support this model's {}", what),
                     settings.file().string(), "use it with transformers"});
  };
  if (settings.get("layer_norm_eps", ops::kNormEpsilon) != ops::kNormEpsilon)
    refuse("layer_norm_eps, which is not 1e-05");
  if (settings.text("position_embedding_type", "absolute") != "absolute")
    refuse("position_embedding_type");
  for (const auto& [key, id] : {std::pair{"pad_token_id", text::Dictionary::kPad},
                                {"eos_token_id", text::Dictionary::kEnd},
                                {"decoder_start_token_id", text::Dictionary::kEnd},
                                {"forced_bos_token_id", text::Dictionary::kBegin}}) {
    if (settings.get(key, id) != id) refuse(fmt::format("{}, which is not {}", key, id));
  }
  if (settings.get("is_decoder", false)) refuse("is_decoder");
  const std::string activation = settings.text(activation_key(bart), "gelu");
  // RoBERTa's head for masked tokens has GELU in transformers, whatever the layers have.
  if (!activation_in_fairseq(activation) || (!bart && activation != "gelu"))
    refuse(fmt::format("activation, '{}'", activation));

  const Value parsed = config::parse_yaml(settings.values().dump(), settings.file().string());
  Value options{Value::Map()};
  for (const auto& [ours, theirs] : bart ? kEncoderDecoderKeys : kRobertaKeys) {
    if (settings.has(theirs)) options.set(std::string("model.") + ours, *parsed.child(theirs));
  }
  options.set("model.activation_fn", Value(*activation_in_fairseq(activation)));
  options.set("model.no_scale_embedding", Value(!settings.get("scale_embedding", false)));
  const bool tied = settings.get("tie_word_embeddings", true);
  if (bart) {
    options.set("model.share_decoder_input_output_embed", Value(tied));
  } else {
    options.set("model.untie_weights_roberta", Value(!tied));
  }
  const bool large =
      settings.get<int64_t>(bart ? "d_model" : "hidden_size", bart ? 1024 : 768) >= 1024;
  const config::Reader reader(options, config::Reader::Unknown::kIgnore);
  const Shape shape =
      declare_shape(reader, *find_architecture(fmt::format("{}_{}", bart ? "bart" : "roberta",
                                                           large ? "large" : "base")));
  reader.finish();
  return shape;
}

config::Value hugging_face_config(const Blueprint& blueprint) {
  using config::Value;
  using text::Dictionary;
  const Shape& shape = blueprint.shape;
  const char* matching = matching_model_type(blueprint);
  if (matching == nullptr) {
    throw UserError(
        {.what = "transformers has no model with this one's norms, positions and embeddings",
         .fix = "export it with --format fairseq. For transformers, a model whose norms come first "
                "must have --share-all-embeddings and sinusoids"});
  }
  const std::string type = matching;
  const std::string kind =
      type == "roberta"
          ? (blueprint.head ? "RobertaForSequenceClassification" : "RobertaForMaskedLM")
          : fmt::format("{}ForConditionalGeneration", type == "bart"   ? "Bart"
                                                      : type == "fsmt" ? "FSMT"
                                                                       : "M2M100");
  Value settings{Value::Map{
      {"model_type", Value(type)},
      {"architectures", Value(Value::List{Value(kind)})},
      {"bos_token_id", Value(Dictionary::kBegin)},
      {"pad_token_id", Value(Dictionary::kPad)},
      {"eos_token_id", Value(Dictionary::kEnd)},
      {activation_key(shape.has_decoder()), Value(activation_in_transformers(shape.activation))}}};
  const Value options = options_of(shape);
  for (const auto& [ours, theirs] : shape.has_decoder() ? kEncoderDecoderKeys : kRobertaKeys)
    settings.put(theirs, *options.child(ours));
  settings.put(type == "fsmt" ? "tgt_vocab_size" : "vocab_size", Value(blueprint.target_symbols));
  if (type == "roberta") {
    settings.put("max_position_embeddings", Value(shape.encoder.max_positions + kFirstPosition));
    settings.put("type_vocab_size", Value(int64_t{1}));
    settings.put("layer_norm_eps", Value(ops::kNormEpsilon));
    settings.put("tie_word_embeddings", Value(shape.share_output));
    return settings;
  }
  settings.put("max_position_embeddings",
               Value(std::max(shape.encoder.max_positions, shape.decoder.max_positions)));
  settings.put("scale_embedding", Value(!shape.no_scale_embedding));
  settings.put("is_encoder_decoder", Value(true));
  settings.put("decoder_start_token_id", Value(Dictionary::kEnd));
  if (type == "fsmt") {
    settings.put("src_vocab_size", Value(blueprint.source_symbols));
    settings.put("langs",
                 Value(Value::List{Value(std::string("source")), Value(std::string("target"))}));
    settings.put("tie_word_embeddings", Value(false));
  }
  return settings;
}

}  // namespace fairtrain::transformer
