#include "fairtrain/core/catalog.h"

#include <utility>

#include <fmt/ranges.h>

#include "fairtrain/core/stored_weights.h"

namespace fairtrain {

void ModelContext::allocate(Model& model) const {
  if (start == nullptr) return model.parameters().allocate({}, key);
  if (start->is_folder)
    throw UserError(
        {"this model can start only from a checkpoint", start->file.string(), "name a .pt file"});
  allocate_stored(model.parameters(), weights_in(start->content), start->file);
}

const Family& Catalog::family_of(const ModelFiles& files) const {
  std::vector<std::string> names;
  for (const auto& family : families) {
    names.push_back(family->name());
    if (!family->recognizes(files)) continue;
    if (files.language.empty() || family->has_languages()) return *family;
    throw UserError({"this model has no languages to choose from", files.source,
                     fmt::format("leave out ':{}'", files.language)});
  }
  files.refuse_type(fmt::format("{}", fmt::join(names, "; ")));
}

FoundModel Catalog::find_model(const std::string& source) const {
  ModelFiles files = ModelFiles::open(source, [this](const ModelFiles& with_config) {
    return family_of(with_config).files_to_fetch(with_config);
  });
  const Family& family = family_of(files);
  return {family, std::move(files)};
}

}  // namespace fairtrain
