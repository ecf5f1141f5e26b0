#include "fairtrain/app/raw_text_model.h"

#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/tasks/text/text_task.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::app {
namespace {

/// Whether the symbols are GPT-2's numbers, as in the BART and RoBERTa that fairseq published.
bool has_gpt2_numbers(const text::Dictionary& dictionary) {
  constexpr int64_t kGpt2Pieces = 50257;
  return std::ranges::count_if(dictionary.symbols(), [](const std::string& symbol) {
           return text::parse_count(symbol).has_value();
         }) == kGpt2Pieces;
}

LoadRequest raw_text_request(const GenerateArguments& given) {
  LoadRequest request = given.load_request();
  const tasks::Languages& named = given.pairs.languages;
  if (!given.data.empty() && !(named.source + named.target).empty()) {
    request.dictionaries =
        named.completed_from(request.data_folder).read_dictionaries(request.data_folder);
  }
  return request;
}

/// The models' own format, as the flags change it.
TextFormat raw_text_format(const GenerateArguments& given, const inference::TextModels& models) {
  TextFormat format = models.format();
  data::TokenizerOptions bpe = given.bpe;
  if (!format.tokenizer && bpe.name.empty() &&
      has_gpt2_numbers(tasks::source_dictionary(models.dictionaries())))
    bpe.name = "gpt2";
  format.tokenizer = bpe.load(format.tokenizer);
  format.max_source_positions =
      std::min(format.max_source_positions, given.max_source_positions.value_or(INT64_MAX));
  if (format.forces_first_token) {
    // fairseq's Python interface to BART cuts a source to the shorter of the model's two limits.
    format.max_source_positions =
        std::min(format.max_source_positions, format.max_target_positions);
  }
  if (given.begins_with_bos) {
    format.forces_first_token = *given.begins_with_bos;
    format.first_token =
        *given.begins_with_bos ? std::optional(text::Dictionary::kBegin) : std::nullopt;
  }
  return format;
}

}  // namespace

RawTextModel::RawTextModel(const GenerateArguments& given, const Catalog& catalog)
    : models_(given.models, raw_text_request(given), catalog),
      format_(raw_text_format(given, models_)) {
  const inference::TokenSpeller speller{
      format_.tokenizer ? "none" : given.translation.speller.post_process, format_.tokenizer};
  const int64_t nbest = given.translation.nbest;
  if (models_.generators().empty()) {
    answerer_ = fills_masks() ? mask_answers(models_, speller, nbest) : class_answers(models_);
    return;
  }
  config::Value search = format_.generation.is_null() ? given.search : format_.generation;
  for (const auto& [key, value] : *given.search.get<config::Value::Map>()) search.put(key, value);
  const std::vector<int64_t> prefix(format_.forces_first_token ? 1 : 0, text::Dictionary::kBegin);
  answerer_ = generated_answers(models_, speller, decode::BeamOptions::read(search), nbest, prefix);
}

bool RawTextModel::fills_masks() const {
  const auto* classifier = dynamic_cast<const SentenceClassifier*>(&models_.first());
  return models_.generators().empty() && (classifier == nullptr || classifier->classes() == 0);
}

inference::LineEncoder RawTextModel::make_encoder() const {
  return {format_, tasks::source_dictionary(models_.dictionaries()), fills_masks()};
}

}  // namespace fairtrain::app
