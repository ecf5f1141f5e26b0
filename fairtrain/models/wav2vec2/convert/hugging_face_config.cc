#include "fairtrain/models/wav2vec2/convert/hugging_face_config.h"

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "fairtrain/hub/model_folder.h"
#include "fairtrain/hub/settings.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"
#include "fairtrain/models/wav2vec2/convert/pretrained_shape.h"

namespace fairtrain::wav2vec2 {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using hub::Settings;
using LayerKind = nn::LayerVariant::Kind;
using Positions = nn::LayerVariant::Positions;

constexpr HuggingFaceType kPlainType{"wav2vec2", "Wav2Vec2", "wav2vec2"};
constexpr HuggingFaceType kHubertType{"hubert", "Hubert", "hubert"};
constexpr HuggingFaceType kWavLmType{"wavlm", "WavLM", "wavlm"};
constexpr HuggingFaceType kData2VecType{"data2vec-audio", "Data2VecAudio", "data2vec_audio"};
constexpr HuggingFaceType kConformerType{"wav2vec2-conformer", "Wav2Vec2Conformer",
                                         "wav2vec2_conformer"};
constexpr HuggingFaceType kBertType{"wav2vec2-bert", "Wav2Vec2Bert", "wav2vec2_bert"};
constexpr std::array kEncoderTypes{kPlainType,    kHubertType,    kWavLmType,
                                   kData2VecType, kConformerType, kBertType};

[[noreturn]] void refuse_setting(const Settings& config, std::string_view feature,
                                 const std::string& key) {
  refuse_model(fmt::format("{} ({}={})", feature, key, config.values()[key].dump()),
               config.file().string());
}

// Here and below, an absent key has transformers' default.
void check_restrictions(const Settings& config) {
  const auto require = [&](const std::string& key, auto supported, std::string_view feature) {
    if (config.get(key, supported) != supported) refuse_setting(config, feature, key);
  };
  require("use_intermediate_ffn_before_adapter", false, "a further block after its encoder");
  require("feature_projection_input_dim", int64_t{160}, "unusual filter banks");
  require("feat_extract_activation", std::string("gelu"), "convolutions without GELU");
  require("layer_norm_eps", 1e-5, "an unusual epsilon in its norms");
}

std::string activation(const Settings& config, const std::string& fallback = "gelu") {
  std::string name = config.text("hidden_act", fallback);
  if (name == "swish" || name == "silu") return "swish";
  if (name == "gelu" || name == "relu" || name == "tanh" || name == "linear") return name;
  if (name == "gelu_python") return "gelu";
  if (name == "gelu_new" || name == "gelu_fast" || name == "gelu_pytorch_tanh") {
    return "gelu_accurate";
  }
  refuse_setting(config, "an unusual activation", "hidden_act");
}

std::string conv_layers(const Settings& config) {
  using Sizes = std::vector<int64_t>;
  const Sizes channels = config.get("conv_dim", Sizes(7, 512));
  const Sizes kernels = config.get("conv_kernel", Sizes{10, 3, 3, 3, 3, 2, 2});
  const Sizes strides = config.get("conv_stride", Sizes{5, 2, 2, 2, 2, 2, 2});
  if (channels.empty() || kernels.size() != channels.size() || strides.size() != channels.size()) {
    config.fail("conv_dim, conv_kernel and conv_stride must each have one entry per layer");
  }
  std::vector<ConvShape> layers(channels.size());
  for (size_t i = 0; i < layers.size(); ++i) layers[i] = {channels[i], kernels[i], strides[i]};
  return conv_layers_text(layers);
}

bool has_conv_layer_norm(const Settings& config) {
  const std::string norm = config.text("feat_extract_norm", "group");
  if (norm != "group" && norm != "layer")
    refuse_setting(config, "an unusual norm", "feat_extract_norm");
  return norm == "layer";
}

config::Value architecture(const Settings& config, const std::string& origin) {
  config::Value shape(config::Value::Map(), origin);
  const auto set = [&](std::string_view key, config::Value::Data value) {
    shape.set(key, config::Value(std::move(value), origin));
  };
  set("extractor_mode", std::string(has_conv_layer_norm(config) ? "layer_norm" : "default"));
  set("conv_feature_layers", conv_layers(config));
  set("conv_bias", config.get("conv_bias", false));
  set("encoder_layers", config.get<int64_t>("num_hidden_layers", 12));
  set("encoder_embed_dim", config.get<int64_t>("hidden_size", 768));
  set("encoder_ffn_embed_dim", config.get<int64_t>("intermediate_size", 3072));
  set("encoder_attention_heads", config.get<int64_t>("num_attention_heads", 12));
  set("activation_fn", activation(config));
  set("layer_norm_first", config.get("do_stable_layer_norm", false));
  set("conv_pos", config.get<int64_t>("num_conv_pos_embeddings", 128));
  set("conv_pos_groups", config.get<int64_t>("num_conv_pos_embedding_groups", 16));
  return shape;
}

/// transformers 5 nests the feature extractor's settings in the processor's file.
Settings feature_extractor(const fs::path& folder) {
  const Settings processor(side_file(folder, "processor_config.json"));
  for (const char* key : {"feature_extractor", "audio_processor"}) {
    if (processor.has(key)) return processor.part(key);
  }
  return Settings(side_file(folder, "preprocessor_config.json"));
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
    case nn::Activation::kSwish:
      return "swish";
    case nn::Activation::kLinear:
      break;
  }
  return "linear";
}

/// Sets what differs from a plain wav2vec 2.0 in a model of this `type`.
void add_variant(const Settings& config, std::string_view type, config::Value& shape) {
  const auto set = [&](std::string_view key, config::Value::Data value) {
    shape.set(key, config::Value(std::move(value), shape.origin()));
  };
  const auto copy = [&](const std::string& key, auto fallback) {
    set(key, config.get(key, fallback));
  };
  const bool bert = type == kBertType.model_type;
  if (type == kPlainType.model_type && config.get<int64_t>("adapter_attn_dim", 0) > 0 &&
      config.get("do_stable_layer_norm", false)) {
    set("layer_type", std::string("trf_adp"));
    set("adp_dim", config.get<int64_t>("adapter_attn_dim", 0));
  } else if (type == kHubertType.model_type) {
    if (!config.get("feat_proj_layer_norm", true)) set("feat_proj_layer_norm", false);
    if (config.get("conv_pos_batch_norm", false)) set("conv_pos_batch_norm", true);
  } else if (type == kWavLmType.model_type) {
    set("pos_enc_type", std::string("gated_buckets"));
    copy("num_buckets", int64_t{320});
    set("max_distance", config.get<int64_t>("max_bucket_distance", 800));
  } else if (type == kData2VecType.model_type) {
    const auto depth = config.get<int64_t>("num_conv_pos_embeddings", 5),
               kernel = config.get<int64_t>("conv_pos_kernel_size", 19);
    if (depth < 2 || depth > 1000)
      refuse_setting(config, "an unusual stack of positional convolutions",
                     "num_conv_pos_embeddings");
    if (kernel < 3 || kernel > 100'000)
      refuse_setting(config, "an unusual positional kernel", "conv_pos_kernel_size");
    set("extractor_mode", std::string("layer_norm"));
    set("layer_norm_first", false);
    set("pos_conv_depth", depth);
    set("conv_pos", depth * kernel);
  } else if (bert || type == kConformerType.model_type) {
    const std::string positions = config.values().contains("position_embeddings_type")
                                      ? config.text("position_embeddings_type")
                                  : bert ? "relative_key"
                                         : "relative";
    if (positions != "relative" && positions != "rotary" && !(bert && positions == "relative_key"))
      refuse_setting(config, "no positions in its attention", "position_embeddings_type");
    set("layer_type", std::string(bert ? "w2v_bert" : "conformer"));
    set("attn_type", std::string("espnet"));
    set("pos_enc_type", positions == "relative" ? "rel_pos"
                        : positions == "rotary" ? "rope"
                                                : positions);
    set("layer_norm_first", true);
    set("conformer_activation_fn", activation(config, bert ? "swish" : "gelu"));
    set("depthwise_conv_kernel_size", config.get<int64_t>("conv_depthwise_kernel_size", 31));
    copy("rotary_embedding_base", int64_t{10'000});
    copy("left_max_position_embeddings", int64_t{64});
    copy("right_max_position_embeddings", int64_t{8});
  }
  if (!bert) return;
  set("filter_bank_input", true);
  set("encoder_layers", config.get<int64_t>("num_hidden_layers", 24));
  set("encoder_embed_dim", config.get<int64_t>("hidden_size", 1024));
  set("encoder_ffn_embed_dim", config.get<int64_t>("intermediate_size", 4096));
  set("encoder_attention_heads", config.get<int64_t>("num_attention_heads", 16));
  set("conv_pos_groups", config.get<int64_t>("num_conv_pos_embedding_groups", 1));
}

void add_length_adapter(const Settings& config, std::string_view type, config::Value& shape) {
  // transformers' HuBERT ignores these keys.
  if (type == kHubertType.model_type || !config.get("add_adapter", false)) return;
  const int64_t width = *shape.find("encoder_embed_dim")->get<int64_t>();
  if (config.get("output_hidden_size", width) != width)
    refuse_setting(config, "a length adapter that changes the width", "output_hidden_size");
  const bool bert = type == kBertType.model_type;
  if (bert && config.text("adapter_act", "relu") != "relu")
    refuse_setting(config, "a length adapter without ReLU", "adapter_act");
  const auto copy = [&](std::string_view ours, const std::string& theirs, int64_t fallback) {
    shape.set(ours, config::Value(config.get(theirs, fallback), shape.origin()));
  };
  copy(kLengthAdapterKey, "num_adapter_layers", bert ? 1 : 3);
  copy("length_adapter_kernel", "adapter_kernel_size", 3);
  copy("length_adapter_stride", "adapter_stride", 2);
}

/// From 5.16 on, transformers' last hidden state is the one before the closing norm, unless the
/// config says otherwise. A classifier was trained as the version that saved it computes.
bool hidden_states_end_before_norm(const Settings& config) {
  std::istringstream version(config.text("transformers_version"));
  int major = 0, minor = 0;
  char dot = 0;
  version >> major >> dot >> minor;
  return !config.get("tie_last_hidden_states", std::pair(major, minor) < std::pair(5, 16));
}

std::vector<std::string> classes_in(const Settings& config) {
  const auto names = config.get("architectures", std::vector<std::string>());
  if (names.empty() || !names.front().ends_with("ForSequenceClassification")) return {};
  // transformers leaves out its default, which is two classes.
  const Settings labels = config.part("id2label");
  std::vector<std::string> classes(labels.values().empty() ? 2 : labels.values().size());
  for (size_t i = 0; i < classes.size(); ++i)
    classes[i] = labels.text(std::to_string(i), fmt::format("LABEL_{}", i));
  return classes;
}

}  // namespace

HuggingFaceType HuggingFaceType::of(const Architecture& architecture, Variant variant) {
  const nn::SpeechTransformerShape& shape = architecture.transformer;
  if (shape.variant.is_conformer())
    return shape.variant.kind == LayerKind::kConformer ? kConformerType : kBertType;
  if (shape.variant.positions == Positions::kGatedBuckets) return kWavLmType;
  if (shape.variant.kind == LayerKind::kAdapted) return kPlainType;
  if (shape.position.depth > 1) return kData2VecType;
  if (architecture.length_adapter.layers > 0) return kPlainType;
  return variant == Variant::kHubert || shape.position.batch_norm || !architecture.feature_norm
             ? kHubertType
             : kPlainType;
}

bool is_hugging_face_encoder(std::string_view model_type) {
  return std::ranges::count(kEncoderTypes, model_type, &HuggingFaceType::model_type) > 0;
}

std::string without_encoder_prefix(const std::string& name) {
  const std::string_view first = std::string_view(name).substr(0, name.find('.'));
  const bool is_prefix =
      first != name && std::ranges::count(kEncoderTypes, first, &HuggingFaceType::prefix) > 0;
  return is_prefix ? name.substr(first.size() + 1) : name;
}

HuggingFaceConfig read_hugging_face_config(const fs::path& folder) {
  const fs::path file = folder / "config.json";
  const Settings config(file);
  check_restrictions(config);
  const std::string type = hub::model_type(folder);
  HuggingFaceConfig result = {.hubert = type == kHubertType.model_type,
                              .architecture = architecture(config, file.string()),
                              .classes = classes_in(config),
                              .mixes_layers = config.get("use_weighted_layer_sum", false)};
  result.mixes_before_norm = result.mixes_layers && hidden_states_end_before_norm(config);
  add_variant(config, type, result.architecture);
  add_length_adapter(config, type, result.architecture);
  const Settings extractor = feature_extractor(folder);
  if (!extractor.values().empty()) {
    result.normalize = extractor.get("do_normalize", true);
    result.sample_rate = extractor.get<int64_t>("sampling_rate", 16000);
  }
  if (type == kBertType.model_type) {
    result.normalize = false;  // Its filter banks are normalised instead.
    if (result.sample_rate.value_or(16000) != 16000)
      refuse_setting(extractor, "unusual filter banks", "sampling_rate");
    result.sample_rate = 16000;
  }
  return result;
}

Node::Dict hugging_face_config_of(const Architecture& architecture, const HuggingFaceType& type) {
  Node::List channels, kernels, strides;
  for (const ConvShape& layer : architecture.convolutions.layers) {
    channels.emplace_back(layer.channels);
    kernels.emplace_back(layer.kernel);
    strides.emplace_back(layer.stride);
  }
  const nn::SpeechTransformerShape& shape = architecture.transformer;
  const nn::LayerVariant& variant = shape.variant;
  Node config =
      Node::Dict{{"model_type", std::string(type.model_type)},
                 {"conv_dim", std::move(channels)},
                 {"conv_kernel", std::move(kernels)},
                 {"conv_stride", std::move(strides)},
                 {"conv_bias", architecture.convolution_bias},
                 {"feat_extract_norm",
                  architecture.convolution_norm == FrontEnd::Norm::kEveryLayer ? "layer" : "group"},
                 {"num_hidden_layers", shape.layers},
                 {"hidden_size", shape.width},
                 {"intermediate_size", shape.hidden_width},
                 {"num_attention_heads", shape.heads},
                 {"hidden_act", activation_name(shape.activation)},
                 {"do_stable_layer_norm", shape.norm_first},
                 {"num_conv_pos_embeddings", shape.position.kernel},
                 {"num_conv_pos_embedding_groups", shape.position.groups}};
  if (!architecture.feature_norm) config.set("feat_proj_layer_norm", false);
  if (shape.position.batch_norm) config.set("conv_pos_batch_norm", true);
  if (shape.position.depth > 1) {
    config.set("num_conv_pos_embeddings", shape.position.depth);
    config.set("conv_pos_kernel_size", shape.position.kernel / shape.position.depth);
  }
  if (variant.kind == LayerKind::kAdapted) config.set("adapter_attn_dim", variant.adapter_width);
  if (variant.positions == Positions::kGatedBuckets) {
    config.set("num_buckets", variant.buckets);
    config.set("max_bucket_distance", variant.farthest_bucket);
  }
  if (variant.is_conformer()) {
    config.set("position_embeddings_type", variant.positions == Positions::kRelative ? "relative"
                                           : variant.positions == Positions::kRotary
                                               ? "rotary"
                                               : "relative_key");
    config.set("conv_depthwise_kernel_size", variant.depthwise_kernel);
    config.set("rotary_embedding_base", variant.rotary_base);
    config.set("left_max_position_embeddings", variant.keys_before);
    config.set("right_max_position_embeddings", variant.keys_after);
  }
  if (const LengthAdapterShape& adapter = architecture.length_adapter; adapter.layers > 0) {
    config.set("add_adapter", true);
    config.set("num_adapter_layers", adapter.layers);
    config.set("adapter_kernel_size", adapter.kernel);
    config.set("adapter_stride", adapter.stride);
  }
  return config.as<Node::Dict>();
}

}  // namespace fairtrain::wav2vec2
