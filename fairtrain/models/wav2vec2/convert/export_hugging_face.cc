#include <ATen/ops/eye.h>
#include <ATen/ops/zeros.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/foreign.h"
#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/convert/export.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::wav2vec2 {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using text::Dictionary;

/// One entry a line, since people edit these files.
void write_json(const fs::path& file, const Node::Dict& object) {
  const auto json = [](const Node& node) { return to_json(checkpoint::to_config(node, "")); };
  std::string text;
  for (const auto& [key, value] : object) {
    text += fmt::format("{}\n  {}: {}", text.empty() ? "" : ",", json(key), json(value));
  }
  write_file(file, "{" + text + "\n}\n");
}

const char* activation_name(nn::Activation activation) {
  switch (activation) {
    case nn::Activation::kGelu:
      return "gelu";
    case nn::Activation::kGeluTanh:
      return "gelu_new";
    case nn::Activation::kRelu:
      return "relu";
    case nn::Activation::kTanh:
      return "tanh";
    case nn::Activation::kLinear:
      break;
  }
  return "linear";
}

bool has_conv_layer_norm(const Architecture& architecture) {
  return architecture.convolution_norm == FrontEnd::Norm::kEveryLayer;
}

const char* model_type(const Pretrained& model) {
  return model.variant == Variant::kHubert ? "hubert" : "wav2vec2";
}

Node::Dict config_of(const Pretrained& model, const Architecture& architecture) {
  Node::List channels, kernels, strides;
  for (const ConvShape& layer : architecture.convolutions.layers) {
    channels.emplace_back(layer.channels);
    kernels.emplace_back(layer.kernel);
    strides.emplace_back(layer.stride);
  }
  const nn::SpeechTransformerShape& shape = architecture.transformer;
  const std::string variant = model.variant == Variant::kHubert ? "Hubert" : "Wav2Vec2";
  Node::Dict config = {{"architectures", Node::List{variant + (model.head ? "ForCTC" : "Model")}},
                       {"model_type", model_type(model)},
                       {"conv_dim", std::move(channels)},
                       {"conv_kernel", std::move(kernels)},
                       {"conv_stride", std::move(strides)},
                       {"conv_bias", architecture.convolution_bias},
                       {"feat_extract_norm", has_conv_layer_norm(architecture) ? "layer" : "group"},
                       {"num_hidden_layers", shape.layers},
                       {"hidden_size", shape.width},
                       {"intermediate_size", shape.hidden_width},
                       {"num_attention_heads", shape.heads},
                       {"hidden_act", activation_name(shape.activation)},
                       {"do_stable_layer_norm", shape.norm_first},
                       {"num_conv_pos_embeddings", shape.position_kernel},
                       {"num_conv_pos_embedding_groups", shape.position_groups},
                       {"pad_token_id", Dictionary::kBlank},
                       {"bos_token_id", Dictionary::kPad},
                       {"eos_token_id", Dictionary::kEnd}};
  if (model.head) config.emplace_back("vocab_size", model.head->weight.size(0));
  return config;
}

std::map<std::string, at::Tensor> tensors_of(Pretrained model, const Architecture& architecture) {
  // transformers always projects the features, and fairseq only to another width.
  const int64_t width = architecture.transformer.width;
  model.weights.try_emplace("post_extract_proj.weight", at::eye(width));
  model.weights.try_emplace("post_extract_proj.bias", at::zeros({width}));

  const std::string prefix = model.head ? fmt::format("{}.", model_type(model)) : "";
  std::map<std::string, at::Tensor> tensors;
  for (const auto& [name, tensor] : model.weights) {
    tensors[prefix + hugging_face_weight_name(name, has_conv_layer_norm(architecture))] = tensor;
  }
  if (model.head) {
    tensors["lm_head.weight"] = model.head->weight;
    tensors["lm_head.bias"] = model.head->bias;
  }
  return tensors;
}

/// transformers joins tokens as they are, so a piece that begins a word begins with a space.
std::string spell_piece(std::string piece) {
  for (size_t at = 0; (at = piece.find(kPieceBoundary)) != std::string::npos;) {
    piece.replace(at, kPieceBoundary.size(), " ");
  }
  return piece;
}

void write_tokenizer(const Pretrained& model, const fs::path& folder) {
  const std::string joining = model.post_process.value_or("letter");
  Node::Dict settings = {{"pad_token", "<pad>"},
                         {"bos_token", "<s>"},
                         {"eos_token", "</s>"},
                         {"unk_token", "<unk>"},
                         {"clean_up_tokenization_spaces", false},
                         {"processor_class", "Wav2Vec2Processor"}};
  if (joining == "none") {
    settings.emplace_back("tokenizer_class", kPhoneTokenizer);
    settings.emplace_back("do_phonemize", false);
  } else if (joining == "letter" || joining == "sentencepiece") {
    settings.emplace_back("tokenizer_class", "Wav2Vec2CTCTokenizer");
  } else {
    throw UserError({.what = fmt::format("transformers has no CTC tokenizer that joins symbols as "
                                         "criterion.post_process='{}' does",
                                         joining),
                     .where = model.source,
                     .fix = "use --format fairseq, or train with letter, sentencepiece or none"});
  }

  const Dictionary dictionary = Dictionary::restore(model.head->symbols);
  Node::Dict vocabulary;
  for (int64_t row = 0; row < dictionary.size(); ++row) {
    std::string token = dictionary.symbols()[row];
    // A symbol that a later row overwrote is never a label, and tokens must differ.
    if (dictionary.find(token) != row) token = fmt::format("<row_{}>", row);
    vocabulary.emplace_back(joining == "sentencepiece" ? spell_piece(token) : token, row);
  }
  // The blank is fairseq's "<s>", but transformers' pad token. The rows stay where they are.
  std::swap(vocabulary[Dictionary::kBlank].first, vocabulary[Dictionary::kPad].first);
  write_json(folder / "vocab.json", vocabulary);
  write_json(folder / "tokenizer_config.json", settings);
}

}  // namespace

void export_hugging_face(Pretrained model, const fs::path& folder) {
  if (model.decoder)
    log::notice("transformers has no such decoder, so only the encoder is exported");
  model.decoder.reset();
  model = without_pretraining_parts(std::move(model));
  const Architecture architecture = Architecture::read(model.architecture);
  if (model.head) write_tokenizer(model, folder);
  write_json(folder / "config.json", config_of(model, architecture));
  write_json(folder / "preprocessor_config.json",
             {{"feature_extractor_type", "Wav2Vec2FeatureExtractor"},
              {"feature_size", int64_t{1}},
              {"sampling_rate", model.sample_rate.value_or(16000)},
              {"do_normalize", model.normalizes()},
              {"padding_value", 0.0},
              // transformers gives a mask only to the models whose norms cannot see padding.
              {"return_attention_mask", has_conv_layer_norm(architecture)}});
  checkpoint::write_safetensors(folder / "model.safetensors", tensors_of(model, architecture));
}

}  // namespace fairtrain::wav2vec2
