#include "fairtrain/models/av_hubert/family.h"

#include "fairtrain/models/av_hubert/export.h"
#include "fairtrain/models/av_hubert/training.h"
#include "fairtrain/tasks/clips/clip_task.h"

namespace fairtrain::av_hubert {

namespace {

std::string post_process_of(const StoredModel& model) {
  if (model.blueprint.options.kind == Kind::kSeq2Seq) return "sentencepiece";
  const config::Value* stored = model.config.find("criterion.post_process");
  return stored != nullptr && !stored->is_null() ? to_text(*stored) : "letter";
}

class AvHubertFamily : public Family {
 public:
  std::string name() const override { return "AV-HuBERT"; }

  bool recognizes(const ModelFiles& files) const override { return kind_of(files).has_value(); }

  LoadedModel load(const ModelFiles& files, const LoadRequest& request) const override {
    const StoredModel model = StoredModel::read(files);
    if (request.part == LoadRequest::Part::kWhole &&
        model.blueprint.options.kind == Kind::kPreTraining) {
      throw UserError({"this model has no output layer, so it cannot transcribe", files.source,
                       "fine-tune it first, with fairtrain-train and model.w2v_path"});
    }
    return {model.build(request.runtime), model.dictionaries, post_process_of(model)};
  }

  void describe(const ModelFiles& files, checkpoint::Node& facts) const override {
    using checkpoint::Node;
    const StoredModel model = StoredModel::read(files);
    const Blueprint& blueprint = model.blueprint;
    const std::vector<std::string> modalities = blueprint.format.modalities.names();
    facts.set("parameters", model.build({})->parameters().count());
    facts.set("architecture", checkpoint::from_config(blueprint.architecture.to_config()));
    facts.set("normalize", blueprint.format.normalize);
    facts.set("modalities", Node::List(modalities.begin(), modalities.end()));
    if (blueprint.options.kind == Kind::kPreTraining) return;
    const std::vector<std::string>& symbols = model.dictionaries.find(kTarget)->second.symbols();
    facts.set("outputs", int64_t{std::ssize(symbols)});
    facts.set("symbols", Node::List(symbols.begin(), symbols.end()));
    facts.set("post_process", post_process_of(model));
  }

  checkpoint::BareModel bare_model(const ModelFiles& files) const override {
    return to_bare_model(StoredModel::read(files));
  }

  std::vector<Exporter> exporters() const override {
    return {{"fairseq", /*writes_folder=*/false,
             [](const ModelFiles& files, const std::filesystem::path& out) {
               export_fairseq(StoredModel::read(files), out);
             }}};
  }
};

}  // namespace

void register_family(Catalog& catalog) {
  const auto add = [&](Kind kind, const char* help, const char* criterion) {
    catalog.models.add({name_of(kind),
                        help,
                        std::bind_front(declare_model, kind),
                        {{"task", tasks::kClipTaskName}, {"criterion", criterion}}});
  };
  add(Kind::kPreTraining, "AV-HuBERT, for pre-training.", "av_hubert");
  add(Kind::kSeq2Seq, "An AV-HuBERT encoder with a transformer decoder.",
      "label_smoothed_cross_entropy");
  add(Kind::kCtc, "An AV-HuBERT encoder with a CTC output layer.", "ctc");

  const auto hubert =
      std::ranges::find(catalog.criteria.components(), "hubert", &Component<CriterionBuilder>::name)
          ->declare;
  catalog.criteria.add({"av_hubert", "The criterion hubert, under AV-HuBERT's name.",
                        [hubert](const config::Reader& reader) {
                          reader.section("criterion").accept_without_effect({"log_keys"});
                          return hubert(reader);
                        }});
  catalog.families.push_back(std::make_shared<AvHubertFamily>());
}

}  // namespace fairtrain::av_hubert
