#include "fairtrain/models/av_hubert/export.h"

#include "fairtrain/capabilities/unit_predictor.h"
#include "fairtrain/checkpoint/fairseq_file.h"

namespace fairtrain::av_hubert {

namespace {

using checkpoint::Node;
using config::Value;

/// Weights are in fp32, in the original's order.
Node::Dict whole_weights(const AvModel& model) {
  Node::Dict weights;
  for (const Parameters::Entry& entry : model.parameters().entries())
    weights.emplace_back(entry.name, model.parameters().value(entry));
  return weights;
}

/// A copy of one group of the config, less the options that only fairtrain has.
Value original_group(const Value& config, std::string_view path) {
  const Value* found = config.find(path);
  Value group = found != nullptr && found->is_container() ? *found : Value(Value::Map());
  for (const char* key :
       {"resnet_widths", "checkpoint_activations", "replace_unstored_options", "skip_bad_clips",
        "full_audit_limit", "eval_wer", "eval_wer_config", "eval_wer_post_process", "w2v_args"}) {
    group.erase(key);
  }
  std::erase_if(*group.get<Value::Map>(), [](const auto& entry) { return entry.second.is_null(); });
  // The original has this option as text.
  if (Value* snr = group.child("noise_snr"); snr != nullptr && snr->is_container()) {
    const Value::List ends = *snr->get<Value::List>();
    *snr = Value(ends.size() == 1 ? to_text(ends[0])
                                  : fmt::format("({},{})", to_text(ends[0]), to_text(ends[1])));
  }
  return group;
}

Value original_config(const StoredModel& model) {
  const Kind kind = model.blueprint.options.kind;
  Value shape = original_group(model.config, shape_group(kind)), config;
  shape.erase("w2v_path");
  shape.erase("no_pretrained_weights");
  shape.put("_name", Value(name_of(Kind::kPreTraining)));
  config.set("common.tpu", Value(false));
  config.set("task", original_group(model.config, "task"));
  config.set("criterion", original_group(model.config, "criterion"));
  if (kind == Kind::kPreTraining) {
    config.set("model", shape);
    return config;
  }
  Value model_group = original_group(model.config, "model");
  if (model_group.child("w2v_path") == nullptr) model_group.put("w2v_path", Value(std::string()));
  model_group.set("w2v_args.model", shape);
  model_group.set("w2v_args.task", *config.find("task"));
  config.set("model", model_group);
  return config;
}

}  // namespace

checkpoint::BareModel to_bare_model(const StoredModel& model) {
  const Blueprint& blueprint = model.blueprint;
  const std::unique_ptr<const AvModel> built = model.build({});
  checkpoint::BareModel bare{.weights = whole_weights(*built),
                             .config = checkpoint::from_config(model.config),
                             .facts = {{"the model", name_of(blueprint.options.kind)}},
                             .attachments = built->attachments()};
  for (const auto& [stream, dictionary] : model.dictionaries) {
    bare.dictionaries.emplace_back(
        stream, Node::List(dictionary.symbols().begin(), dictionary.symbols().end()));
  }
  Value shape = blueprint.architecture.to_config();
  if (blueprint.options.kind == Kind::kSeq2Seq)
    shape.put_all("", blueprint.options.decoder.to_config());
  blueprint.format.describe(shape);
  for (const std::string& key : leaf_paths(shape))
    bare.facts.emplace_back(key, to_json(*shape.find(key)));
  return bare;
}

void export_fairseq(const StoredModel& model, const std::filesystem::path& file) {
  const Blueprint& blueprint = model.blueprint;
  const Kind kind = blueprint.options.kind;
  checkpoint::FairseqFile out{.config = checkpoint::from_config(original_config(model)),
                              .weights = whole_weights(*model.build({})),
                              .criterion = kind == Kind::kPreTraining ? "AVHubertCriterion"
                                           : kind == Kind::kCtc
                                               ? "CtcCriterion"
                                               : "LabelSmoothedCrossEntropyCriterion",
                              .piece_model = blueprint.piece_model};
  for (int64_t set = 0; model.dictionaries.contains(unit_stream(set)); ++set)
    out.unit_symbols.push_back(model.dictionaries.at(unit_stream(set)).symbols());
  if (kind != Kind::kPreTraining)
    out.target_symbols = model.dictionaries.find(kTarget)->second.symbols();
  if (!blueprint.carried_embeddings.empty()) {
    // The original sizes the unused embeddings by the dictionaries of pre-training.
    std::vector<std::string>& units = out.unit_symbols.emplace_back(text::Dictionary().symbols());
    for (int64_t unit = 0; std::ssize(units) < blueprint.carried_embeddings.front(); ++unit)
      units.push_back(std::to_string(unit));
  }
  out.write(file);
}

}  // namespace fairtrain::av_hubert
