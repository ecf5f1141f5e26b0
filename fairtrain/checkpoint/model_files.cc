#include "fairtrain/checkpoint/model_files.h"

#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/checkpoint/summary.h"
#include "fairtrain/hub/hub.h"
#include "fairtrain/hub/model_folder.h"

namespace fairtrain::checkpoint {

ModelFiles ModelFiles::open(const std::string& source, const ChooseFiles& choose) {
  const auto of_folder = [&](const std::filesystem::path& folder) {
    return ModelFiles{
        .source = source, .path = folder, .is_folder = true, .type = hub::model_type(folder)};
  };
  if (hub::is_address(source)) {
    return of_folder(hub::download_model(
        source, [&](const std::filesystem::path& folder) { return choose(of_folder(folder)); }));
  }
  if (std::error_code absent; std::filesystem::is_directory(source, absent))
    return of_folder(source);
  return of_checkpoint(read(source), source);
}

ModelFiles ModelFiles::of_checkpoint(Node content, const std::filesystem::path& file) {
  std::optional<std::string> type = RunSummary::of(content).model_name;
  return {.source = file.string(),
          .path = file,
          .content = std::move(content),
          .type = std::move(type)};
}

void ModelFiles::refuse_type(std::string_view supported) const {
  const bool has_options =
      stored_config(content, path) != nullptr || content.find("args") != nullptr;
  if (!is_folder && (!has_options || content.find("model") == nullptr)) {
    throw UserError(
        {.what = "this file lacks the model and options of a fairseq or fairtrain checkpoint",
         .where = source,
         .fix = "for a Hugging Face model, give its folder, which has config.json"});
  }
  throw UserError(
      {.what = type ? fmt::format("fairtrain does not support the model type '{}'", *type)
                    : "fairtrain does not support this model, whose file names no type "
                      "(as WavLM's files do not)",
       .where = is_folder ? (path / "config.json").string() : source,
       .fix = fmt::format(
           "use a model of: {}. For a plug-in's model, name the plug-in with --user-dir",
           supported)});
}

}  // namespace fairtrain::checkpoint
