#include "tests/toy/family.h"

#include "fairtrain/checkpoint/foreign.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/core/stored_weights.h"
#include "tests/toy/model.h"

namespace fairtrain::toy {
namespace {

ModelBuilder declare_reverser(const config::Reader& reader) {
  return [options = ReverserOptions::declare(reader)](const ModelContext& context) {
    auto model = std::make_unique<Reverser>(context.runtime, options,
                                            context.task.dictionary(kTarget).size());
    context.allocate(*model);
    return model;
  };
}

class ToyFamily : public Family {
 public:
  std::string name() const override { return "the toy family"; }
  bool recognizes(const ModelFiles& files) const override { return files.type == "reverser"; }

  LoadedModel load(const ModelFiles& files, const LoadRequest& request) const override {
    const config::Reader stored(
        checkpoint::to_config(files.content.at("fairtrain").at("config"), files.source),
        config::Reader::Unknown::kIgnore);
    const auto dictionary =
        text::Dictionary::restore(checkpoint::stored_symbols(files.content, kTarget));
    auto model = std::make_unique<Reverser>(request.runtime, ReverserOptions::declare(stored),
                                            dictionary.size());
    allocate_stored(model->parameters(), weights_in(files.content), files.source);
    return {std::move(model), {{std::string(kTarget), dictionary}}, "none"};
  }

  std::vector<Exporter> exporters() const override {
    const auto write = [this](const ModelFiles& files, const std::filesystem::path& out) {
      const std::unique_ptr<const Model> model = load(files, {}).model;
      NamedTensors tensors;
      for (const Parameters::Entry& entry : model->parameters().entries()) {
        if (entry.tied_to.empty()) tensors[entry.name] = model->parameters().value(entry);
      }
      checkpoint::write_safetensors(out, tensors);
    };
    return {{.format = "safetensors", .writes_folder = false, .write = write}};
  }
};

}  // namespace

void register_family(Catalog& catalog) {
  register_task(catalog);
  register_criterion(catalog);
  register_optimizer(catalog);
  catalog.models.add({"reverser", "A small transformer.", declare_reverser});
  catalog.families.push_back(std::make_shared<ToyFamily>());
}

}  // namespace fairtrain::toy
