#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/fairseq_file.h"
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
  const std::string joining = model.post_process.value_or("letter");
  Node criterion = Node::Dict{{"_name", "ctc"}, {"post_process", joining}};
  Node tuned = Node::Dict{{"_name", fairseq_model_name(model)},
                          {"w2v_path", ""},
                          {"data", ""},
                          {"normalize", normalize},
                          {"w2v_args", Node::Dict{{"common", common},
                                                  {"task", std::move(pretraining)},
                                                  {"model", std::move(encoder)}}}};
  if (model.decoder) {
    config::Value keys = model.decoder->options.to_config();
    // fairseq's decoder takes the width of what it attends to from this key.
    keys.put("encoder_embed_dim", config::Value(model.decoder->options.width()));
    for (const auto& [key, value] : *keys.get<config::Value::Map>())
      tuned.set(key, checkpoint::from_config(value));
    tuned.set("autoregressive", true);
    task.set("autoregressive", true);
    task.set("eval_wer_post_process", joining);
    criterion = Node::Dict{{"_name", "cross_entropy"}};
  }
  return Node::Dict{{"common", common},
                    {"task", std::move(task)},
                    {"criterion", std::move(criterion)},
                    {"model", std::move(tuned)}};
}

}  // namespace

void export_fairseq(Pretrained model, const std::filesystem::path& file) {
  if (model.classifier || Architecture::read(model.architecture).is_variant()) {
    throw UserError(
        {"only plain wav2vec 2.0 and HuBERT models that transcribe can be exported for fairseq",
         model.source, "use --format huggingface"});
  }
  if (!model.head && !model.decoder) {
    throw UserError({.what = "this model has no output layer, and only a fine-tuned one can be "
                             "exported for fairseq",
                     .where = model.source,
                     .fix = "fine-tune it first, or export its encoder with --format huggingface"});
  }
  if (model.variant == Variant::kHubert && model.head) {
    // fairseq's hubert_ctc reads an option, `autoregressive`, that the model's config cannot hold.
    log::notice(
        "fairseq 0.12.3 cannot load hubert_ctc, so this is written as wav2vec_ctc, which computes "
        "the same");
    model.variant = Variant::kWav2Vec2;
  }
  model = without_pretraining_parts(std::move(model));
  Architecture architecture = Architecture::read(model.architecture);
  fit_projection(model, architecture);

  checkpoint::FairseqFile{options_of(model, architecture), fairseq_weights(model),
                          model.head ? "CtcCriterion" : "CrossEntropyCriterion",
                          model.head ? model.head->symbols : model.decoder->symbols}
      .write(file);
}

}  // namespace fairtrain::wav2vec2
