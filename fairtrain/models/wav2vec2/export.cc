#include "fairtrain/models/wav2vec2/export.h"

#include "fairtrain/models/wav2vec2/transfer.h"

namespace fairtrain::models {

std::string fairseq_model_name(const Pretrained& model) {
  if (model.head) return ctc_model_name(model.family);
  return model.family == Family::kHubert ? "hubert" : "wav2vec2";
}

checkpoint::Node::Dict fairseq_weights(const Pretrained& model) {
  const std::string prefix = model.head ? fmt::format("{}.", CtcModel::kEncoderName) : "";
  checkpoint::Node::Dict weights;
  for (const auto& [name, tensor] : model.weights) weights.emplace_back(prefix + name, tensor);
  if (model.head) {
    weights.emplace_back(fmt::format("{}.weight", CtcModel::kHeadName), model.head->weight);
    weights.emplace_back(fmt::format("{}.bias", CtcModel::kHeadName), model.head->bias);
  }
  return weights;
}

Pretrained without_pretraining_parts(Pretrained source) {
  // Our own model knows which tensors an encoder has, and supplies a missing mask embedding.
  const text::Dictionary dictionary =
      source.head ? text::Dictionary::restore(source.head->symbols) : text::Dictionary();
  CtcShape shape{.encoder = shape_of(source), .symbols = dictionary.size()};
  shape.encoder.label_embeddings.clear();
  CtcModel model(Runtime{at::Device(at::kCPU)}, shape, CtcOptions{});
  transfer_weights(source, dictionary, RandomKey(0), model);

  const std::string prefix = fmt::format("{}.", CtcModel::kEncoderName);
  source.weights.clear();
  for (const Parameters::Entry& entry : model.parameters().entries()) {
    if (!entry.name.starts_with(prefix)) continue;
    source.weights[entry.name.substr(prefix.size())] =
        entry.of(model.parameters().master()).detach();
  }
  return source;
}

}  // namespace fairtrain::models
