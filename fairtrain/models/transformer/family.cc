#include "fairtrain/models/transformer/family.h"

#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/models/transformer/convert/export.h"
#include "fairtrain/models/transformer/convert/generation.h"
#include "fairtrain/models/transformer/convert/hugging_face_shape.h"
#include "fairtrain/models/transformer/training.h"

namespace fairtrain::transformer {
namespace {

/// Settles which dictionaries a model runs with: the data's if there are any, else its own.
void choose_dictionaries(StoredModel& model, const Dictionaries& of_data) {
  if (!of_data.empty()) model.drop_mask_row(of_data);
  Dictionaries& own = model.dictionaries;
  const bool knows = own.contains(kSourceText) || own.contains(kTarget);
  if (!knows && of_data.empty()) {
    throw UserError({"this model does not carry its dictionary", model.source,
                     "name the folder of its binarized data before the flags, or put its dict.txt "
                     "files beside it"});
  }
  const Dictionaries& chosen = of_data.empty() ? own : of_data;
  const auto check = [&](const auto& side, int64_t rows) {
    const std::vector<std::string>& symbols = side(chosen).symbols();
    const bool same =
        !knows || std::equal(symbols.begin(), symbols.end(), side(own).symbols().begin(),
                             side(own).symbols().begin() + std::min(rows, side(own).size()));
    if (std::ssize(symbols) == rows && same) return;
    throw UserError({std::ssize(symbols) == rows
                         ? "the data's dictionary is not the model's"
                         : fmt::format("the dictionary has {} symbols, but the model has {}",
                                       symbols.size(), rows),
                     model.source,
                     "binarize the data with the model's dictionaries, through --srcdict and "
                     "--tgtdict; and check the order of the languages"});
  };
  check(tasks::source_dictionary, model.blueprint.source_symbols);
  if (model.blueprint.shape.has_decoder()) {
    check(
        [](const Dictionaries& all) -> const text::Dictionary& {
          return all.at(std::string(kTarget));
        },
        model.blueprint.target_symbols);
  }
  if (!of_data.empty()) own = of_data;
}

class TransformerFamily : public Family {
 public:
  std::string name() const override { return "fairseq's transformer, BART and RoBERTa"; }

  bool recognizes(const ModelFiles& files) const override {
    if (files.is_folder) return files.type == "bart" || files.type == "roberta";
    return files.type && find_architecture(*files.type) != nullptr &&
           files.content.find("model") != nullptr;
  }

  std::vector<std::string> files_to_fetch(const ModelFiles& files) const override {
    shape_of_hugging_face(files.path);
    std::vector<std::string> names = data::HuggingFaceVocabulary::kFiles;
    names.emplace_back(kGenerationFile);
    return names;
  }

  LoadedModel load(const ModelFiles& files, const LoadRequest& request) const override {
    StoredModel model = StoredModel::read(files, request.data_folder);
    choose_dictionaries(model, request.dictionaries);
    return {model.build(request.runtime), std::move(model.dictionaries), "none"};
  }

  void describe(const ModelFiles& files, checkpoint::Node& facts) const override {
    const StoredModel model = StoredModel::read(files);
    const Blueprint& blueprint = model.blueprint;
    facts.set("model", blueprint.shape.architecture);
    facts.set("architecture", checkpoint::from_config(options_of(blueprint.shape)));
    facts.set("outputs", blueprint.head ? blueprint.head->classes : blueprint.target_symbols);
    facts.set("parameters", model.build({})->parameters().count());
    facts.set("tokenizer",
              blueprint.format.tokenizer ? blueprint.format.tokenizer->name() : "none");
    if (const auto found = model.dictionaries.find(blueprint.head ? kLabel : kTarget);
        found != model.dictionaries.end()) {
      facts.set("symbols", checkpoint::Node::List(found->second.symbols().begin(),
                                                  found->second.symbols().end()));
    }
  }

  checkpoint::BareModel bare_model(const ModelFiles& files) const override {
    return to_bare_model(StoredModel::read(files));
  }

  std::vector<Exporter> exporters() const override {
    using Path = std::filesystem::path;
    return {{"huggingface", /*writes_folder=*/true,
             [](const ModelFiles& files, const Path& out) {
               export_hugging_face(StoredModel::read(files), out);
             }},
            {"fairseq", /*writes_folder=*/false,
             [](const ModelFiles& files, const Path& out) {
               export_fairseq(StoredModel::read(files), out);
             }},
            {"peft", /*writes_folder=*/true, [](const ModelFiles& files, const Path& out) {
               export_peft(StoredModel::read(files), files, out);
             }}};
  }
};

}  // namespace

std::shared_ptr<const Family> make_family() { return std::make_shared<TransformerFamily>(); }

void register_family(Catalog& catalog) {
  for (const Architecture& architecture : architectures()) {
    Component<ModelBuilder> model{architecture.shape.architecture, architecture.help,
                                  [&architecture](const config::Reader& reader) {
                                    return declare_model(reader, architecture);
                                  }};
    // These are fairseq-train's defaults.
    if (architecture.shape.has_decoder())
      model.companions = {{"task", "translation"}, {"criterion", "cross_entropy"}};
    catalog.models.add(std::move(model));
  }
  catalog.families.push_back(make_family());
}

}  // namespace fairtrain::transformer
