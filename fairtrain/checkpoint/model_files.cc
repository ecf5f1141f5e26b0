#include "fairtrain/checkpoint/model_files.h"

#include <tuple>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/checkpoint/summary.h"
#include "fairtrain/hub/hub.h"
#include "fairtrain/hub/model_folder.h"

namespace fairtrain::checkpoint {

namespace {

/// The model and the language in MODEL:LANGUAGE. A file that has such a name is just a file.
std::pair<std::string, std::string> split_language(const std::string& source) {
  const size_t colon = source.rfind(':');
  std::error_code absent;
  if (colon == std::string::npos || source.find('/', colon) != std::string::npos ||
      std::filesystem::exists(source, absent))
    return {source, ""};
  const std::string model = source.substr(0, colon);
  if (!hub::is_address(model) && !std::filesystem::exists(model, absent)) return {source, ""};
  return {model, source.substr(colon + 1)};
}

std::optional<std::filesystem::path> best_of_run(const std::filesystem::path& folder) {
  if (is_file(folder / "config.json")) return std::nullopt;
  for (const char* name : {"checkpoint_best.pt", "checkpoints/checkpoint_best.pt"}) {
    if (is_file(folder / name)) return folder / name;
  }
  return std::nullopt;
}

}  // namespace

ModelFiles ModelFiles::open(const std::string& source, const ChooseFiles& choose) {
  std::string model, language;
  std::tie(model, language) = split_language(source);
  const auto of_folder = [&](const std::filesystem::path& folder) {
    return ModelFiles{.source = source,
                      .path = folder,
                      .is_folder = true,
                      .type = hub::model_type(folder),
                      .language = language};
  };
  if (hub::is_address(model)) {
    return of_folder(hub::download_model(
        model, [&](const std::filesystem::path& folder) { return choose(of_folder(folder)); }));
  }
  if (std::error_code absent; std::filesystem::is_directory(model, absent)) {
    const std::optional<std::filesystem::path> best = best_of_run(model);
    if (!best) return of_folder(model);
    model = *best;
    log::info("using {}", model);
  }
  ModelFiles files = of_checkpoint(read(model), model);
  files.language = language;
  return files;
}

ModelFiles ModelFiles::of_checkpoint(Node content, const std::filesystem::path& file) {
  std::optional<std::string> type = RunSummary::of(content).model_name;
  LowRankFactors factors = LowRankFactors::take_from(content);
  factors.merge_into(content);
  return {.source = file.string(),
          .path = file,
          .content = std::move(content),
          .type = std::move(type),
          .low_rank = std::move(factors)};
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
                      "(as WavLM's original files do not; its Hugging Face folders load)",
       .where = is_folder ? (path / "config.json").string() : source,
       .fix = fmt::format(
           "use a model of: {}. For a plug-in's model, name the plug-in with --user-dir",
           supported)});
}

}  // namespace fairtrain::checkpoint
