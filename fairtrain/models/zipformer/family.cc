#include "fairtrain/models/zipformer/family.h"

#include <ranges>

#include <fmt/ranges.h>

#include "fairtrain/audio/kaldi_filter_bank.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/models/zipformer/criterion.h"
#include "fairtrain/models/zipformer/icefall_flags.h"
#include "fairtrain/models/zipformer/icefall_run.h"
#include "fairtrain/models/zipformer/stored_model.h"
#include "fairtrain/models/zipformer/training.h"
#include "fairtrain/tasks/cuts/cut_task.h"
#include "fairtrain/text/transducer_tokens.h"

namespace fairtrain::zipformer {
namespace {

/// In fp32 and in icefall's order, without any head that fairtrain lacks.
checkpoint::Node::Dict ordered_weights(const StoredModel& stored) {
  const std::unique_ptr<const Zipformer> model = stored.build({});
  checkpoint::Node::Dict weights;
  for (const Parameters::Entry& entry : model->parameters().entries())
    weights.emplace_back(entry.name, model->parameters().value(entry).clone());
  return weights;
}

/// The weights, and beside them the model's flags as icefall stores them.
void export_icefall(const ModelFiles& files, const std::filesystem::path& out) {
  const StoredModel stored = StoredModel::read(files);
  checkpoint::Node content = checkpoint::Node::Dict{{"model", ordered_weights(stored)}};
  config::Value flags = stored.shape.to_config();
  flags.erase("front_end_channels");
  if (stored.shape.causal) {
    // icefall's exports take one value of each, and these are the ones that fairtrain decodes with.
    const Chunking chunking = stored.build({})->decoding_chunking();
    flags.put("chunk_size", config::Value(std::to_string(chunking.size)));
    flags.put("left_context_frames", config::Value(std::to_string(chunking.left_context)));
  }
  std::string command;
  for (const auto& [key, value] : *flags.get<config::Value::Map>()) {
    const bool is_list = value.is_container();
    const std::string text =
        is_list ? fmt::format("{}", fmt::join(*value.get<config::Value::List>() |
                                                  std::views::transform(config::to_text),
                                              ","))
                : to_text(value);
    content.set(key, is_list ? checkpoint::Node(text) : checkpoint::from_config(value));
    command += fmt::format(" --{}={}", replace_all(key, "_", "-"), text);
  }
  checkpoint::write(out, content);
  log::info("icefall's scripts need the model's flags:{}", command);
}

class ZipformerFamily : public Family {
 public:
  std::string name() const override { return "Zipformer"; }
  bool recognizes(const ModelFiles& files) const override { return holds_zipformer(files); }

  LoadedModel load(const ModelFiles& files, const LoadRequest& request) const override {
    const StoredModel stored = StoredModel::read(files, request.options, request.tokens);
    if (!stored.shape.causal && (request.options.child("chunk_size") != nullptr ||
                                 request.options.child("left_context_frames") != nullptr)) {
      throw UserError({"this model is not causal, so it has no chunks", files.source,
                       "leave out --chunk-size and --left-context-frames"});
    }
    std::unique_ptr<Zipformer> model = stored.build(request.runtime);
    if (stored.shape.causal && stored.config.find("model.chunk_size") == nullptr) {
      const Chunking assumed = model->decoding_chunking();
      log::notice(
          "{} does not record its chunks, so --chunk-size {} --left-context-frames {} is assumed",
          files.source, assumed.size, assumed.left_context);
    }
    return {std::move(model), {{std::string(kTarget), stored.require_tokens()}}, "sentencepiece"};
  }

  void describe(const ModelFiles& files, checkpoint::Node& facts) const override {
    const StoredModel stored = StoredModel::read(files);
    if (files.content.find("fairtrain") == nullptr) {
      facts.set("format", "icefall");
      facts.set("model", kModelName);
      facts.set("optimizer_state", files.content.find("optimizer") != nullptr);
      for (const auto& [fact, key] :
           {std::pair{"updates", "batch_idx_train"}, {"epoch", "cur_epoch"}}) {
        if (const checkpoint::Node* value = files.content.find(key)) facts.set(fact, *value);
      }
    }
    facts.set("parameters", stored.build({})->parameters().count());
    facts.set("architecture", checkpoint::from_config(stored.shape.to_config()));
    facts.set("sample_rate", audio::KaldiFilterBank::kSampleRate);
    facts.set("outputs", stored.symbols);
    facts.set("post_process", "sentencepiece");
    if (stored.tokens)
      facts.set("symbols", checkpoint::Node::List(stored.tokens->symbols().begin(),
                                                  stored.tokens->symbols().end()));
  }

  checkpoint::BareModel bare_model(const ModelFiles& files) const override {
    const StoredModel stored = StoredModel::read(files);
    checkpoint::BareModel bare{
        .weights = ordered_weights(stored),
        .config = checkpoint::from_config(stored.config),
        .facts = {{"num_heads", to_json(*stored.config.find("model.num_heads"))}}};
    if (stored.tokens)
      bare.dictionaries.emplace_back(
          kTarget,
          checkpoint::Node::List(stored.tokens->symbols().begin(), stored.tokens->symbols().end()));
    return bare;
  }

  checkpoint::RunningAverage running_average(const ModelFiles& files) const override {
    return files.content.find("fairtrain") != nullptr ? Family::running_average(files)
                                                      : icefall_running_average(files);
  }

  std::vector<Exporter> exporters() const override {
    return {{"icefall", /*writes_folder=*/false, export_icefall},
            {"tokens", /*writes_folder=*/false,
             [](const ModelFiles& files, const std::filesystem::path& out) {
               write_file(out, text::to_token_table(StoredModel::read(files).require_tokens()));
             }}};
  }
};

}  // namespace

void register_family(Catalog& catalog) {
  catalog.models.add({.name = kModelName,
                      .help = "icefall's Zipformer, with a transducer head, a CTC head or both.",
                      .declare = declare_model,
                      .companions = {{"task", tasks::kCutTaskName},
                                     {"criterion", kCriterionName},
                                     {"optimizer", "scaled_adam"},
                                     {"lr_scheduler", "eden"}},
                      .defaults = icefall_defaults(),
                      .flag_style = icefall_flag_style()});
  catalog.criteria.add({kCriterionName, "icefall's simple and pruned transducer losses, and CTC.",
                        declare_criterion});
  catalog.families.push_back(std::make_shared<ZipformerFamily>());
}

}  // namespace fairtrain::zipformer
