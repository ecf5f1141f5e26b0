#include "fairtrain/app/rebuilt_family.h"

#include <algorithm>

namespace fairtrain::app {
namespace {

/// What is left of a run's task in its checkpoint.
class StoredTask : public Task {
 public:
  explicit StoredTask(const checkpoint::Node& content) {
    for (const auto& [stream, symbols] :
         content.at("fairtrain").at("dictionaries").as<checkpoint::Node::Dict>()) {
      dictionaries_.emplace(stream,
                            text::Dictionary::restore(checkpoint::stored_symbols(content, stream)));
    }
  }

  const Dictionaries& dictionaries() const override { return dictionaries_; }

  std::unique_ptr<Dataset> load(const std::string& subset, Purpose /*purpose*/,
                                const Model& /*model*/) const override {
    throw UserError(
        {.what = fmt::format("the model asks for the subset '{}', and a checkpoint has no data",
                             subset),
         .fix = "give the plug-in a Family that loads it"});
  }

 private:
  Dictionaries dictionaries_;
};

class RebuiltFamily : public Family {
 public:
  RebuiltFamily(std::string name, std::vector<Component<ModelBuilder>> models)
      : name_(std::move(name)), models_(std::move(models)) {}

  std::string name() const override { return name_; }

  bool recognizes(const ModelFiles& files) const override {
    return files.content.find("fairtrain") != nullptr && model_of(files) != models_.end();
  }

  LoadedModel load(const ModelFiles& files, const LoadRequest& request) const override {
    const config::Value stored =
        checkpoint::to_config(files.content.at("fairtrain").at("config"), files.source);
    const config::Reader reader(stored, config::Reader::Unknown::kIgnore);
    const ModelBuilder build = model_of(files)->declare(reader);
    reader.finish();
    const StoredTask task(files.content);
    const StartingPoint start{files.path, files.content, /*continues=*/true};
    const config::Value* joining = stored.find("criterion.post_process");
    return {build({task, request.runtime, RandomKey(0), &start}), task.dictionaries(),
            joining != nullptr ? to_text(*joining) : "none"};
  }

 private:
  std::vector<Component<ModelBuilder>>::const_iterator model_of(const ModelFiles& files) const {
    return std::ranges::find(models_, files.type.value_or(""), &Component<ModelBuilder>::name);
  }

  std::string name_;
  std::vector<Component<ModelBuilder>> models_;
};

}  // namespace

std::shared_ptr<const Family> make_rebuilt_family(std::string name,
                                                  std::vector<Component<ModelBuilder>> models) {
  return std::make_shared<RebuiltFamily>(std::move(name), std::move(models));
}

}  // namespace fairtrain::app
