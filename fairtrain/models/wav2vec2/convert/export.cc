#include "fairtrain/models/wav2vec2/convert/export.h"

#include "fairtrain/base/log.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"

namespace fairtrain::wav2vec2 {

std::string fairseq_model_name(const Pretrained& model) {
  if (model.decoder) return kSeq2SeqModelName;
  if (model.classifier) return kClassifierModelName;
  if (model.head) return ctc_model_name(model.variant, outputs_of(model));
  return pre_training_name(model.variant);
}

checkpoint::Node::Dict fairseq_weights(const Pretrained& model) {
  checkpoint::Node::Dict weights;
  for (const auto& [name, tensor] : model.weights) {
    const bool prefixed = model.is_fine_tuned() && !name.starts_with(kExtraLayersName);
    weights.emplace_back(
        prefixed ? fmt::format("{}.{}", model.decoder ? kSeq2SeqEncoderName : kEncoderName, name)
                 : name,
        tensor);
  }
  if (model.decoder)
    weights.insert(weights.end(), model.decoder->weights.begin(), model.decoder->weights.end());
  if (model.classifier)
    weights.insert(weights.end(), model.classifier->weights.begin(),
                   model.classifier->weights.end());
  for (const auto& [name, head] :
       {std::pair{kHeadName, model.head}, std::pair{kSecondHeadName, model.second_head}}) {
    if (!head) continue;
    weights.emplace_back(fmt::format("{}.weight", name), head->weight);
    weights.emplace_back(fmt::format("{}.bias", name), head->bias);
  }
  return weights;
}

Pretrained without_pretraining_parts(Pretrained source) {
  // Our own model knows which tensors an encoder has, and supplies a missing mask embedding.
  const std::unique_ptr<CtcModel> model = load_encoder(source, Runtime());

  source.weights.clear();
  for (const Parameters::Entry& entry : model->parameters().entries()) {
    if (entry.name.starts_with(kHeadName)) continue;
    const size_t prefix = entry.name.starts_with(kEncoderName) ? kEncoderName.size() + 1 : 0;
    source.weights[entry.name.substr(prefix)] = model->parameters().value(entry).detach();
  }
  return source;
}

Pretrained as_plain_model(Pretrained model) {
  if (model.drop_silence) {
    log::notice("the model was trained with task.del_silence, which the export cannot say");
  }
  if (model.second_head) {
    log::notice("of the model's two output layers, only the second is exported");
    model.head = std::exchange(model.second_head, std::nullopt);
  }
  const int64_t extra = model.extra_layers();
  if (extra == 0) return model;
  Architecture architecture = Architecture::read(model.architecture);
  const bool has_adapter = architecture.length_adapter.layers > 0;
  if (has_adapter || architecture.transformer.layer().norm_first) {
    throw UserError(
        {.what = fmt::format("this model has {} between its encoder and its additional layers, "
                             "which neither transformers nor fairseq can express",
                             has_adapter ? "a length adapter" : "a norm"),
         .where = model.source,
         .fix = "run it with fairtrain-transcribe"});
  }
  // With no norm after its last layer, the encoder simply grows.
  std::map<std::string, at::Tensor> weights;
  for (const auto& [name, tensor] : model.weights) {
    std::string plain = name;
    for (int64_t i = 0; i < extra; ++i) {
      const std::string prefix = fmt::format("{}.{}.", kExtraLayersName, i);
      if (!name.starts_with(prefix)) continue;
      plain = fmt::format("encoder.layers.{}.{}", architecture.transformer.layers + i,
                          name.substr(prefix.size()));
    }
    weights[plain] = tensor;
  }
  model.weights = std::move(weights);
  architecture.transformer.layers += extra;
  model.architecture = architecture.to_config();
  return model;
}

}  // namespace fairtrain::wav2vec2
