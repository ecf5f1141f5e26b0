#include "fairtrain/models/wav2vec2/convert/bare_model.h"

#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/convert/export.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::wav2vec2 {
namespace {

using checkpoint::Node;

checkpoint::BareModel::Facts facts_of(const Pretrained& model) {
  checkpoint::BareModel::Facts facts = {
      {"the model", fairseq_model_name(model)},
      {"task.normalize", fmt::to_string(model.normalizes())},
      {"task.sample_rate", fmt::to_string(model.sample_rate.value_or(16000))}};
  if (model.classifier && model.classifier->mixes_layers())
    facts.emplace_back(kMixesBeforeNormKey, fmt::to_string(model.classifier->mixes_before_norm));
  config::Value shape = Architecture::read(model.architecture).to_config();
  if (model.decoder) shape.put_all("", model.decoder->options.to_config());
  for (const auto& [key, value] : *shape.get<config::Value::Map>()) {
    facts.emplace_back(key, to_json(value));
  }
  return facts;
}

Node config_of(const Pretrained& model) {
  const Node shape = checkpoint::from_config(Architecture::read(model.architecture).to_config());
  Node group = model.decoder           ? checkpoint::from_config(model.decoder->options.to_config())
               : model.is_fine_tuned() ? Node()
                                       : shape;
  Node::Dict origin = {{"model", shape}};
  if (model.classifier && model.classifier->mixes_before_norm)
    origin.emplace_back(kMixesBeforeNormKey.substr(kMixesBeforeNormKey.rfind('.') + 1), true);
  if (model.is_fine_tuned()) group.set("w2v_args", std::move(origin));
  group.set("_name", fairseq_model_name(model));
  const auto known = [](const auto& value) { return value ? Node(*value) : Node(); };
  return Node::Dict{{"model", std::move(group)},
                    {"task", Node::Dict{{"normalize", known(model.normalize)},
                                        {"sample_rate", known(model.sample_rate)},
                                        {"del_silence", model.drop_silence}}},
                    {"criterion", Node::Dict{{"post_process", known(model.post_process)}}}};
}

}  // namespace

checkpoint::BareModel to_bare_model(const Pretrained& model) {
  Node::Dict dictionaries;
  for (const auto& [stream, head] :
       {std::pair{kTarget, model.head}, std::pair{kSecondTarget, model.second_head}}) {
    if (!head || head->symbols.empty()) continue;
    dictionaries.emplace_back(stream, Node::List(head->symbols.begin(), head->symbols.end()));
  }
  if (model.decoder)
    dictionaries.emplace_back(
        kTarget, Node::List(model.decoder->symbols.begin(), model.decoder->symbols.end()));
  if (model.classifier) {
    const text::Dictionary classes(model.classifier->classes);
    dictionaries.emplace_back(kLabel,
                              Node::List(classes.symbols().begin(), classes.symbols().end()));
  }
  return {fairseq_weights(model), config_of(model), std::move(dictionaries), facts_of(model)};
}

}  // namespace fairtrain::wav2vec2
