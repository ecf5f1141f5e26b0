#include "fairtrain/models/av_hubert/model.h"

#include "fairtrain/models/av_hubert/fine_tuned.h"
#include "fairtrain/models/av_hubert/unit_model.h"
#include "fairtrain/text/tokenizer.h"

namespace fairtrain::av_hubert {

namespace {

EncoderOptions encoder_options(const Blueprint& blueprint) {
  const ModelOptions& options = blueprint.options;
  const bool pre_trains = options.kind == Kind::kPreTraining;
  const MaskingOptions masking =
      pre_trains ? options.pre_training.masking
                 : read_stored_group<MaskingOptions>(blueprint.pre_training_group);
  return {blueprint.architecture, blueprint.format, options.training, masking,
          pre_trains || (options.apply_mask && masking.of_inputs)};
}

}  // namespace

void Blueprint::describe(config::Value& config) const {
  const std::string group = shape_group(options.kind);
  if (options.kind != Kind::kPreTraining) config.set(group, pre_training_group);
  config.put_all(group, architecture.to_config());
  format.describe(config);
}

std::unique_ptr<AvModel> AvModel::make(const Blueprint& blueprint, Runtime runtime) {
  std::unique_ptr<AvModel> model;
  if (blueprint.options.kind == Kind::kPreTraining) {
    model = std::make_unique<UnitModel>(blueprint, runtime);
  } else if (blueprint.options.kind == Kind::kCtc) {
    model = std::make_unique<CtcModel>(blueprint, runtime);
  } else {
    model = std::make_unique<Seq2SeqModel>(blueprint, runtime);
  }
  // This is the order of the original's checkpoints.
  model->parameters().order_names({"w2v_model", "mask_emb", "label_embs_concat",
                                   "feature_extractor_audio", "feature_extractor_video", "resnet",
                                   "proj", "post_extract_proj", "encoder", "embed_out",
                                   "embed_tokens", "embed_positions", "pos_conv", "layers",
                                   "layer_norm", "conv1", "bn1", "relu1", "relu2"});
  return model;
}

AvModel::AvModel(Blueprint blueprint, Runtime runtime)
    : Model(runtime),
      blueprint_(std::move(blueprint)),
      encoder_(encoder_scope(), encoder_options(blueprint_)) {
  if (!blueprint_.carried_embeddings.empty()) {
    encoder_scope()
        .frozen_until(Parameters::kNever)
        .add("label_embs_concat", blueprint_.carried_embeddings, Init::uniform(0, 1));
  }
}

Scope AvModel::encoder_scope() {
  const std::string prefix = encoder_prefix(blueprint_.options.kind);
  const Scope root = parameters().root().frozen_until(blueprint_.options.frozen_updates);
  return prefix.empty() ? root : root.child(prefix.substr(0, prefix.size() - 1));
}

checkpoint::Attachments AvModel::attachments() const {
  if (blueprint_.piece_model.empty()) return {};
  return {{text::Tokenizer::kPieceModel, blueprint_.piece_model}};
}

}  // namespace fairtrain::av_hubert
