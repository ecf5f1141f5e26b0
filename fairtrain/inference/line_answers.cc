#include "fairtrain/inference/line_answers.h"

#include <ATen/ops/linear.h>
#include <fmt/ranges.h>

#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/capabilities/token_predictor.h"
#include "fairtrain/tasks/text/text_task.h"

namespace fairtrain::inference {
namespace {

using config::Value;
using tasks::TokenRow;

Pass pass_over_sources(const std::vector<TokenRow>& sources, at::Device device,
                       const std::vector<TokenRow>& masked_places = {}) {
  Batch batch{.ids = std::vector<int64_t>(sources.size())};
  batch.streams.emplace(kSourceText, tasks::pad_tokens(sources, device));
  if (!masked_places.empty())
    batch.streams.emplace(kMaskedPlaces, tasks::pad_tokens(masked_places, device));
  return Pass::over(batch.to(device));
}

Value list_of_tokens(const TokenRow& tokens) {
  return Value(Value::List(tokens.begin(), tokens.end()));
}

/// A row of a tensor on the host.
std::vector<double> numbers_in(const at::Tensor& row) {
  const at::Tensor wide = row.to(at::kDouble).contiguous();
  return {wide.const_data_ptr<double>(), wide.const_data_ptr<double>() + wide.numel()};
}

}  // namespace

Answerer generated_answers(const TextModels& models, const TokenSpeller& speller,
                           const decode::BeamOptions& search, int64_t nbest,
                           std::vector<int64_t> prefix) {
  return [&models, speller, search, nbest,
          prefix = std::move(prefix)](const std::vector<TokenRow>& sources) {
    const text::Dictionary& dictionary = models.dictionaries().at(std::string(kTarget));
    std::vector<decode::OutputLimits> limits;
    for (const TokenRow& source : sources)
      limits.push_back({search.max_length(std::ssize(source)), prefix});
    std::vector<Value> answers;
    for (const auto& found :
         search::beam_search(models.generators(), pass_over_sources(sources, models.device()),
                             search, std::move(limits))) {
      Value::List hypotheses;
      for (int64_t i = 0; i < std::min(nbest, std::ssize(found)); ++i) {
        const double score = found[i].score;
        hypotheses.emplace_back(
            Value::Map{{"text", Value(speller.decode(speller.join(dictionary, found[i].tokens)))},
                       {"score", std::isfinite(score) ? Value(score) : Value()},
                       {"tokens", list_of_tokens(found[i].tokens)}});
      }
      answers.emplace_back(Value::Map{{"text", *hypotheses.front().child("text")},
                                      {"source", list_of_tokens(sources[answers.size()])},
                                      {"hypotheses", Value(hypotheses)}});
    }
    return answers;
  };
}

Answerer class_answers(const TextModels& models) {
  const auto& model = require_capability<SentenceClassifier>(models.first(), "--input");
  return [&models, &model](const std::vector<TokenRow>& sources) {
    const at::Tensor outputs =
        model.classify(pass_over_sources(sources, models.device())).to(at::kCPU, at::kFloat);
    const auto labels = models.dictionaries().find(kLabel);
    std::vector<Value> answers;
    for (int64_t row = 0; row < outputs.size(0); ++row) {
      const std::vector<double> numbers = numbers_in(outputs[row]);
      const int64_t best = std::ranges::max_element(numbers) - numbers.begin(),
                    id = text::Dictionary::kSpecials + best;
      const bool named = labels != models.dictionaries().end() && id < labels->second.size();
      const std::string text = model.is_regression()
                                   ? fmt::format("{:.6g}", fmt::join(numbers, " "))
                               : named ? labels->second.symbols()[id]
                                       : std::to_string(best);
      Value& answer = answers.emplace_back(
          Value::Map{{"text", Value(text)},
                     {"source", list_of_tokens(sources[row])},
                     {"logits", Value(Value::List(numbers.begin(), numbers.end()))}});
      if (!model.is_regression())
        answer.put("probability", Value(outputs[row].softmax(0)[best].item<double>()));
    }
    return answers;
  };
}

Answerer mask_answers(const TextModels& models, const TokenSpeller& speller, int64_t nbest) {
  const auto& model = require_capability<TokenPredictor>(models.first(), "--input");
  return [&models, &model, speller, nbest](const std::vector<TokenRow>& sources) {
    const text::Dictionary& dictionary = tasks::source_dictionary(models.dictionaries());
    std::vector<TokenRow> places(sources.size());
    for (size_t row = 0; row < sources.size(); ++row) {
      for (int64_t place = 0; place < std::ssize(sources[row]); ++place) {
        if (sources[row][place] == dictionary.find(text::Dictionary::kMaskSymbol))
          places[row].push_back(place);
      }
    }
    const TokenPrediction prediction =
        model.predict_tokens(pass_over_sources(sources, models.device(), places));
    const auto [best, tokens] = at::linear(prediction.states, prediction.weight, prediction.bias)
                                    .log_softmax(1, at::kFloat)
                                    .cpu()
                                    .topk(std::min(nbest, dictionary.size()), 1);
    std::vector<Value> answers;
    int64_t mask = 0;
    for (size_t row = 0; row < sources.size(); ++row) {
      TokenRow filled = sources[row];
      Value::List masks;
      for (const int64_t place : places[row]) {
        Value::List choices;
        for (int64_t rank = 0; rank < tokens.size(1); ++rank) {
          const auto token = tokens[mask][rank].item<int64_t>();
          if (rank == 0) filled[place] = token;
          choices.emplace_back(
              Value::Map{{"text", Value(speller.decode(speller.join(dictionary, {&token, 1})))},
                         {"score", Value(best[mask][rank].item<double>())},
                         {"token", Value(token)}});
        }
        masks.emplace_back(std::move(choices));
        ++mask;
      }
      answers.emplace_back(
          Value::Map{{"text", Value(speller.decode(speller.join(dictionary, filled)))},
                     {"source", list_of_tokens(sources[row])},
                     {"masks", Value(masks)}});
    }
    return answers;
  };
}

}  // namespace fairtrain::inference
