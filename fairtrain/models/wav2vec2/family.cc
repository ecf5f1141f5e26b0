#include "fairtrain/models/wav2vec2/family.h"

#include <utility>

#include "fairtrain/models/wav2vec2/classifier_model.h"
#include "fairtrain/models/wav2vec2/contrastive_criterion.h"
#include "fairtrain/models/wav2vec2/convert/bare_model.h"
#include "fairtrain/models/wav2vec2/convert/export.h"
#include "fairtrain/models/wav2vec2/convert/export_language_model.h"
#include "fairtrain/models/wav2vec2/convert/model_dictionary.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"
#include "fairtrain/models/wav2vec2/fine_tuning.h"
#include "fairtrain/models/wav2vec2/pre_training.h"
#include "fairtrain/models/wav2vec2/seq2seq_model.h"

namespace fairtrain::wav2vec2 {
namespace {

using checkpoint::Node;

Pretrained read_for_export(const ModelFiles& files) {
  Pretrained model = read_pretrained(files);
  if (model.head) name_symbols(model, {});
  return as_plain_model(std::move(model));
}

class Wav2Vec2Family : public Family {
 public:
  std::string name() const override { return std::string(kFamilyName); }

  bool recognizes(const ModelFiles& files) const override { return wav2vec2::recognizes(files); }

  bool has_languages() const override { return true; }

  std::vector<std::string> files_to_fetch(const ModelFiles& files) const override {
    return wav2vec2::files_to_fetch(files);
  }

  LoadedModel load(const ModelFiles& files, const LoadRequest& request) const override {
    Pretrained source = read_pretrained(files);
    if (request.part == LoadRequest::Part::kEncoder) {
      // The layers' outputs have the frame rate from before a length adapter.
      source.architecture.erase(kLengthAdapterKey);
      return {.model = load_encoder(std::move(source), request.runtime)};
    }
    if (source.decoder) return load_seq2seq(source, request.runtime);
    if (source.classifier) return load_classifier(source, *source.classifier, request.runtime);
    Dictionaries dictionaries = name_symbols(source, request.data_folder);
    auto model = std::make_unique<CtcModel>(request.runtime, shape_of(source), outputs_of(source),
                                            CtcOptions());
    transfer_weights(source, dictionaries, RandomKey(0), *model);
    return {std::move(model), std::move(dictionaries), source.post_process.value_or("letter"),
            source.head ? source.head->file_order : std::vector<int64_t>()};
  }

  void describe(const ModelFiles& files, Node& facts) const override {
    const auto known = [](const auto& value) { return value ? Node(*value) : Node(); };
    const Pretrained model = read_pretrained(files);
    facts.set("model", fairseq_model_name(model));
    facts.set("architecture",
              checkpoint::from_config(Architecture::read(model.architecture).to_config()));
    facts.set("normalize", known(model.normalize));
    facts.set("sample_rate", known(model.sample_rate));
    if (model.head) {
      const std::vector<std::string>& symbols = model.head->symbols;
      facts.set("outputs", model.head->weight.size(0));
      if (!symbols.empty()) facts.set("symbols", Node::List(symbols.begin(), symbols.end()));
      facts.set("post_process", known(model.post_process));
    }
    if (model.decoder) {
      facts.set("symbols",
                Node::List(model.decoder->symbols.begin(), model.decoder->symbols.end()));
      load_seq2seq(model, Runtime());
    }
    if (model.classifier) {
      facts.set("outputs", static_cast<int64_t>(model.classifier->classes.size()));
      load_classifier(model, *model.classifier, Runtime());
    }
    load_encoder(model, Runtime());
  }

  checkpoint::BareModel bare_model(const ModelFiles& files) const override {
    return to_bare_model(read_pretrained(files));
  }

  std::vector<Exporter> exporters() const override {
    using Path = std::filesystem::path;
    return {{"huggingface", /*writes_folder=*/true,
             [](const ModelFiles& files, const Path& out) {
               export_hugging_face(read_for_export(files), out);
             },
             add_language_model},
            {"fairseq", /*writes_folder=*/false,
             [](const ModelFiles& files, const Path& out) {
               export_fairseq(read_for_export(files), out);
             }},
            {"peft", /*writes_folder=*/true,
             [](const ModelFiles& files, const Path& out) {
               export_peft(read_for_export(files), files, out);
             }},
            {"adapter", /*writes_folder=*/false, [](const ModelFiles& files, const Path& out) {
               export_adapter(read_for_export(files), files, out);
             }}};
  }
};

}  // namespace

void register_family(Catalog& catalog) {
  register_fine_tuning(catalog);
  register_seq2seq(catalog);
  register_classifier(catalog);
  register_pre_training(catalog);
  register_contrastive_criterion(catalog);
  catalog.families.push_back(std::make_shared<Wav2Vec2Family>());
}

}  // namespace fairtrain::wav2vec2
