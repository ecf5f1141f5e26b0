#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/foreign.h"
#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/convert/export.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::wav2vec2 {
namespace {

using checkpoint::Node;

/// fairseq has no projection after the convolutions where their width is the encoder's. One that
/// does nothing is dropped. To keep any other, the last convolution gives each channel twice, which
/// changes no norm's mean or variance, and the projection ignores the second copy.
void fit_projection(Pretrained& model, Architecture& architecture) {
  auto& weights = model.weights;
  const int64_t width = architecture.transformer.width;
  if (architecture.convolutions.channels() != width ||
      !weights.contains("post_extract_proj.weight")) {
    return;
  }
  at::Tensor& projection = weights.at("post_extract_proj.weight");
  if (projection.equal(at::eye(width)) &&
      !weights.at("post_extract_proj.bias").any().item<bool>()) {
    weights.erase("post_extract_proj.weight");
    weights.erase("post_extract_proj.bias");
    return;
  }
  log::notice(
      "fairseq cannot project {0} channels to a width of {0}, so the last convolution is widened "
      "to {1}; the model computes the same",
      width, 2 * width);
  projection = at::cat({projection, projection.new_zeros(projection.sizes())}, 1);
  const std::string last =
      fmt::format("feature_extractor.conv_layers.{}.", architecture.convolutions.layers.size() - 1);
  for (auto& [name, tensor] : weights) {
    if (name.starts_with(last) || name.starts_with("layer_norm.")) {
      tensor = at::cat({tensor, tensor});
    }
  }
  architecture.convolutions.layers.back().channels *= 2;
}

/// The attributes of fairseq's Dictionary. The counts are not known, and nothing here uses them.
Node dictionary_state(const std::vector<std::string>& symbols) {
  using text::Dictionary;
  Node indices = Node::Dict{};
  for (int64_t i = 0; i < std::ssize(symbols); ++i) indices.set(symbols[i], i);
  Node state = Node::Dict{{"symbols", Node::List(symbols.begin(), symbols.end())},
                          {"count", Node::List(symbols.size(), int64_t{1})},
                          {"indices", std::move(indices)},
                          {"nspecial", Dictionary::kSpecials}};
  for (const auto& [role, index] :
       {std::pair{"bos", Dictionary::kBlank}, std::pair{"pad", Dictionary::kPad},
        std::pair{"eos", Dictionary::kEnd}, std::pair{"unk", Dictionary::kUnknown}}) {
    state.set(fmt::format("{}_word", role), symbols.at(index));
    state.set(fmt::format("{}_index", role), index);
  }
  return state;
}

/// Only what describes the model: fairseq supplies its defaults for the rest.
Node options_of(const Pretrained& model, const Architecture& architecture) {
  const bool normalize = model.normalizes();
  const int64_t rate = model.sample_rate.value_or(16000);
  Node encoder = checkpoint::from_config(architecture.to_config());
  Node pretraining = Node::Dict{{"data", ""}, {"normalize", normalize}, {"sample_rate", rate}};
  Node task = pretraining;
  encoder.set("_name", "wav2vec2");
  pretraining.set("_name", "audio_pretraining");
  task.set("_name", "audio_finetuning");
  task.set("labels", "ltr");
  const Node common = Node::Dict{{"tpu", false}};
  return Node::Dict{
      {"common", common},
      {"task", std::move(task)},
      {"criterion",
       Node::Dict{{"_name", "ctc"}, {"post_process", model.post_process.value_or("letter")}}},
      {"model", Node::Dict{{"_name", fairseq_model_name(model)},
                           {"w2v_path", ""},
                           {"data", ""},
                           {"normalize", normalize},
                           {"w2v_args", Node::Dict{{"common", common},
                                                   {"task", std::move(pretraining)},
                                                   {"model", std::move(encoder)}}}}}};
}

}  // namespace

void export_fairseq(Pretrained model, const std::filesystem::path& file) {
  if (!model.head) {
    throw UserError({.what = "this model has no output layer, and only a fine-tuned one can be "
                             "exported for fairseq",
                     .where = model.source,
                     .fix = "fine-tune it first, or export its encoder with --format huggingface"});
  }
  if (model.variant == Variant::kHubert) {
    // Its hubert_ctc reads an option, `autoregressive`, that the model's config cannot hold.
    log::notice(
        "fairseq 0.12.3 cannot load hubert_ctc, so this is written as wav2vec_ctc, which computes "
        "the same");
    model.variant = Variant::kWav2Vec2;
  }
  model = without_pretraining_parts(std::move(model));
  Architecture architecture = Architecture::read(model.architecture);
  fit_projection(model, architecture);

  const Node task_state = Node::Dict{{"target_dictionary", dictionary_state(model.head->symbols)}};
  const Node history = Node::Dict{{"criterion_name", "CtcCriterion"},
                                  {"optimizer_name", "FairseqAdam"},
                                  {"lr_scheduler_state", Node::Dict{{"best", Node()}}},
                                  {"num_updates", int64_t{0}}};
  checkpoint::write_with_objects(
      file,
      Node::Dict{
          {"cfg", options_of(model, architecture)},
          {"model", fairseq_weights(model)},
          {"task_state", task_state},
          {"optimizer_history", Node::List{history}},
          {"extra_state", Node::Dict{{"train_iterator", Node::Dict{{"epoch", int64_t{1}}}}}}},
      {{"target_dictionary", {"fairseq.data.dictionary", "Dictionary"}}});
}

}  // namespace fairtrain::wav2vec2
