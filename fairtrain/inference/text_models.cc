#include "fairtrain/inference/text_models.h"

#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"

namespace fairtrain::inference {

std::vector<std::string> split_model_paths(const std::string& paths) {
  if (std::error_code absent; std::filesystem::exists(paths, absent)) return {paths};
  std::vector<std::string> each;
  for (const std::string_view part : split_at(paths, ':')) {
    if (!each.empty() && each.back() == "hf" && part.starts_with("//")) {
      each.back().append(":").append(part);
    } else {
      each.emplace_back(part);
    }
  }
  return each;
}

TextModels::TextModels(const std::string& paths, const LoadRequest& request,
                       const Catalog& catalog) {
  const std::vector<std::string> each = split_model_paths(paths);
  for (const std::string& path : each) {
    log::info("loading {}", path);
    const LoadedModel& loaded = models_.emplace_back(catalog.find_model(path).load(request));
    const auto* reader = dynamic_cast<const TextModel*>(loaded.model.get());
    if (reader == nullptr)
      throw UserError({"this model does not read text", path,
                       "for speech, use fairtrain-transcribe or fairtrain-eval; for AV-HuBERT also "
                       "--config-dir"});
    if (models_.size() == 1) format_ = reader->text_format();
    format_.max_source_positions =
        std::min(format_.max_source_positions, reader->text_format().max_source_positions);
    format_.max_target_positions =
        std::min(format_.max_target_positions, reader->text_format().max_target_positions);
    const auto* generator = dynamic_cast<const SequenceGenerator*>(loaded.model.get());
    if (each.size() > 1 && (generator == nullptr || loaded.dictionaries != dictionaries())) {
      throw UserError(
          {"the models of an ensemble must all generate text, with the same dictionaries", path,
           "leave this one out"});
    }
    if (generator != nullptr) generators_.push_back(generator);
  }
}

}  // namespace fairtrain::inference
