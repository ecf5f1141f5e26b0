#include "fairtrain/criteria/search_options.h"

#include <cmath>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::criteria {
namespace {

using config::Value;

std::optional<double> to_number(const Value& value) {
  if (const auto* whole = value.get<int64_t>()) return *whole;
  const auto* real = value.get<double>();
  return real != nullptr && std::isfinite(*real) ? std::optional(*real) : std::nullopt;
}

/// Reads a Python tuple of two paths and two numbers, which with brackets is YAML.
std::optional<decode::SearchOptions> parse_tuple(std::string_view text) {
  text = trim(text);
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  Value::List items;
  try {
    const Value parsed = config::parse_yaml(fmt::format("items: [{}]", text), "wer_args");
    if (const auto* list = parsed.child("items")->get<Value::List>()) items = *list;
  } catch (const UserError&) {
    return std::nullopt;
  }
  if (items.size() != 4) return std::nullopt;
  const auto *model = items[0].get<std::string>(), *lexicon = items[1].get<std::string>();
  const std::optional<double> lm_weight = to_number(items[2]), word_score = to_number(items[3]);
  if (model == nullptr || lexicon == nullptr || !lm_weight || !word_score) return std::nullopt;
  return decode::SearchOptions{
      *model, *lexicon == "None" ? "" : *lexicon, {*lm_weight, *word_score}};
}

}  // namespace

std::optional<decode::SearchOptions> declare_search(config::Section& criterion) {
  const auto path = [&](std::string_view key, std::string_view help) {
    return criterion.paths().optional<std::string>(key, help).value_or("");
  };
  decode::SearchOptions options{
      .language_model = path("wer_kenlm_model",
                             "An n-gram model, ARPA or KenLM binary, with which validation's 'wer' "
                             "is decoded. 'raw_wer' stays greedy."),
      .lexicon = path("wer_lexicon", "The words that it may give, with their spellings."),
      .weights = {
          .lm_weight = criterion.option("wer_lm_weight", decode::Weights{}.lm_weight,
                                        "Multiplies the language model's log10 probability.",
                                        config::in_range(0, 1000)),
          .word_score = criterion.option("wer_word_score", decode::Weights{}.word_score,
                                         "Added for each word.", config::in_range(-1000, 1000))}};
  const std::string tuple =
      criterion.comma_separated()
          .paths()
          .optional<std::string>(
              "wer_args", "The four options above as a list or a Python tuple. It wins over them.")
          .value_or("");
  if (!tuple.empty()) {
    const std::optional<decode::SearchOptions> parsed = parse_tuple(tuple);
    criterion.require(parsed.has_value(), "wer_args",
                      fmt::format("{} is not a tuple of two paths and two numbers", tuple),
                      "set wer_kenlm_model, wer_lexicon, wer_lm_weight and wer_word_score instead");
    if (parsed) options = *parsed;
  }
  if (options.language_model.empty()) return std::nullopt;
  return options;
}

}  // namespace fairtrain::criteria
