#include <algorithm>
#include <regex>

#include <ATen/ops/eye.h>
#include <ATen/ops/zeros.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/foreign.h"
#include "fairtrain/checkpoint/peft.h"
#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/convert/export.h"
#include "fairtrain/models/wav2vec2/convert/export_side_files.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_config.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::wav2vec2 {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using text::Dictionary;

Node::Dict whole_config(const Pretrained& model, const Architecture& architecture) {
  const HuggingFaceType type = HuggingFaceType::of(architecture, model.variant);
  const char* purpose = model.head         ? "ForCTC"
                        : model.classifier ? "ForSequenceClassification"
                                           : "Model";
  Node::Dict config = {
      {"architectures", Node::List{fmt::format("{}{}", type.class_name, purpose)}}};
  std::ranges::copy(hugging_face_config_of(architecture, type), std::back_inserter(config));
  config.insert(config.end(), {{"pad_token_id", Dictionary::kBlank},
                               {"bos_token_id", Dictionary::kPad},
                               {"eos_token_id", Dictionary::kEnd}});
  if (model.head) config.emplace_back("vocab_size", model.head->weight.size(0));
  if (model.classifier) {
    Node::Dict names, numbers;
    for (const std::string& name : model.classifier->classes) {
      numbers.emplace_back(name, static_cast<int64_t>(names.size()));
      names.emplace_back(std::to_string(names.size()), name);
    }
    config.insert(config.end(),
                  {{"classifier_proj_size", model.classifier->weights.at("projector.bias").numel()},
                   {"use_weighted_layer_sum", model.classifier->mixes_layers()},
                   {"id2label", names},
                   {"label2id", numbers}});
    if (model.classifier->mixes_layers())
      config.emplace_back("tie_last_hidden_states", !model.classifier->mixes_before_norm);
  }
  return config;
}

/// Our variants combine freely, and transformers has a class for only some combinations.
void require_expressed(const Pretrained& model, const Architecture& architecture,
                       const fs::path& folder) {
  const auto refuse = [&](const std::string& key) {
    throw UserError({fmt::format("transformers has no model of this kind with this {}", key),
                     model.source, "run it with fairtrain's programs"});
  };
  const nn::LayerVariant& variant = architecture.transformer.variant;
  if (variant.kind == nn::LayerVariant::Kind::kConformer &&
      variant.positions == nn::LayerVariant::Positions::kRelativeKey)
    refuse("pos_enc_type");
  const config::Value ours = architecture.to_config(),
                      theirs = Architecture::read(read_hugging_face_config(folder).architecture)
                                   .to_config();
  config::Value either = ours;
  either.put_all("", theirs);
  for (const std::string& key : leaf_paths(either)) {
    if (ours.find(key) == nullptr || theirs.find(key) == nullptr ||
        *ours.find(key) != *theirs.find(key))
      refuse(key);
  }
}

std::map<std::string, at::Tensor> head_tensors(const Pretrained& model) {
  if (model.head)
    return {{"lm_head.weight", model.head->weight}, {"lm_head.bias", model.head->bias}};
  return model.classifier ? model.classifier->weights : std::map<std::string, at::Tensor>();
}

/// transformers' whole name for one of the encoder's weights.
std::string whole_name(const std::string& name, const Pretrained& model,
                       const Architecture& architecture) {
  const std::string own = hugging_face_weight_name(name, architecture);
  return model.is_fine_tuned()
             ? fmt::format("{}.{}", HuggingFaceType::of(architecture, model.variant).prefix, own)
             : own;
}

std::map<std::string, at::Tensor> tensors_of(Pretrained model, const Architecture& architecture) {
  // transformers always projects the features, and fairseq only to another width.
  const nn::SpeechTransformerShape& shape = architecture.transformer;
  model.weights.try_emplace("post_extract_proj.weight", at::eye(shape.width));
  model.weights.try_emplace("post_extract_proj.bias", at::zeros({shape.width}));
  if (shape.variant.kind == nn::LayerVariant::Kind::kConformer) {
    // transformers' Conformer has a positional convolution, which it never runs.
    const std::string unused = "encoder.pos_conv_embed.conv.";
    model.weights[unused + "bias"] = at::zeros({shape.width});
    model.weights[unused + "weight_g"] = at::zeros({1, 1, shape.position.kernel});
    model.weights[unused + "weight_v"] =
        at::zeros({shape.width, shape.width / shape.position.groups, shape.position.kernel});
  }
  std::map<std::string, at::Tensor> tensors = head_tensors(model);
  for (const auto& [name, tensor] : model.weights)
    tensors[whole_name(name, model, architecture)] = tensor;
  return tensors;
}

}  // namespace

void export_hugging_face(Pretrained model, const fs::path& folder) {
  if (model.decoder)
    log::notice("transformers has no such decoder, so only the encoder is exported");
  model.decoder.reset();
  model = without_pretraining_parts(std::move(model));
  const Architecture architecture = Architecture::read(model.architecture);
  write_processor(model, folder);
  write_json(folder / "config.json", whole_config(model, architecture));
  require_expressed(model, architecture, folder);
  checkpoint::write_safetensors(folder / "model.safetensors", tensors_of(model, architecture));
}

void export_peft(const Pretrained& model, const checkpoint::ModelFiles& files,
                 const fs::path& folder) {
  if (was_reshaped(files.content))
    throw UserError(
        {"the run had model.keep_layers or model.new_adapters, so its LoRA does not fit the model "
         "that it started from",
         model.source, "use --format huggingface, which merges the updates"});
  const bool has_extra_layers =
      !files.is_folder && files.content.at("model").find(extra_layer_weight(0)) != nullptr;
  if (model.decoder || has_extra_layers || !model.is_fine_tuned()) {
    throw UserError(
        {"only an encoder with a CTC layer or a classifier can be exported as LoRA alone",
         model.source, "use --format huggingface, which merges the updates"});
  }
  if (model.classifier && model.classifier->mixes_layers()) {
    throw UserError({"a PEFT adapter cannot hold the weights of model.use_weighted_layer_sum",
                     model.source, "use --format huggingface, which merges the updates"});
  }
  const Architecture architecture = Architecture::read(model.architecture);
  // PEFT finds the layers by their names in the model that the run started from.
  Pretrained base = model;
  base.variant = model.started_from.value_or(model.variant);
  checkpoint::write_peft(
      files,
      [&](const std::string& name) {
        return whole_name(name.substr(kEncoderName.size() + 1), base, architecture);
      },
      head_tensors(model), folder);
  write_processor(model, folder);
}

void export_adapter(const Pretrained& model, const checkpoint::ModelFiles& files,
                    const fs::path& file) {
  const Architecture architecture = Architecture::read(model.architecture);
  if (!model.head || architecture.transformer.variant.kind != nn::LayerVariant::Kind::kAdapted) {
    throw UserError({"this model has no adapters and output layer", model.source,
                     "fine-tune MMS, or set model.new_adapters"});
  }
  const std::string name = file.filename();
  std::smatch parts;
  if (!std::regex_match(name, parts, std::regex(R"(adapter\.([^.]+)\.safetensors)"))) {
    throw UserError({"an adapter's file is named after its language", "--out",
                     "give a path that ends like adapter.fra.safetensors"});
  }
  if (files.content.find("fairtrain") != nullptr &&
      (trained_parts(files.content) != std::vector<std::string>{"adapter_layer"} ||
       !files.low_rank.tensors.empty())) {
    log::notice(
        "the run may have trained more than the adapters, and the export leaves that out; see "
        "optimization.train_only");
  }
  std::map<std::string, at::Tensor> tensors = head_tensors(model);
  for (const auto& [ours, tensor] : model.weights) {
    if (ours.find(".adapter_layer.") != std::string::npos)
      tensors[whole_name(ours, model, architecture)] = tensor;
  }
  const std::string language = parts[1];
  write_json(file.parent_path() / adapter_vocabulary_name(language),
             {{language, hugging_face_vocabulary(model, *model.head)}});
  checkpoint::write_safetensors(file, tensors);
}

}  // namespace fairtrain::wav2vec2
