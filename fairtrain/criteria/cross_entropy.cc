#include "fairtrain/criteria/cross_entropy.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "fairtrain/capabilities/text_model.h"
#include "fairtrain/capabilities/token_predictor.h"
#include "fairtrain/criteria/sentence_average.h"
#include "fairtrain/ops/cross_entropy.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::criteria {
namespace {

struct TokenLossOptions {
  ops::CrossEntropyOptions loss;
  bool sentence_avg = false;
  bool logs_nll_loss = false;
  std::string_view counted_stream = kTarget;  ///< The tokens that the log counts as words.
};

class TokenCrossEntropy : public Criterion {
 public:
  TokenCrossEntropy(const TokenLossOptions& options, const TokenPredictor& model)
      : options_(options), model_(model) {}

  std::vector<std::string> statistics() const override {
    return {"loss",  "nll_loss", std::string(kSampleSize), "ntokens", "nsentences",
            "total", "n_correct"};
  }

  Loss loss(const Pass& pass, Tally& tally) const override {
    const TokenPrediction prediction = model_.predict_tokens(pass);
    const at::Tensor targets = ops::without_padding(pass.joined(kTarget));
    const ops::CrossEntropy sums = ops::linear_cross_entropy(
        prediction.states, {prediction.weight, prediction.bias}, targets, options_.loss);
    tally.add("loss", sums.loss);
    tally.add("nll_loss", sums.nll_loss);
    if (options_.loss.counts_correct) tally.add("n_correct", sums.correct);
    tally.add("total", targets.size(0));
    tally.add(kSampleSize, options_.sentence_avg ? pass.utterances() : targets.size(0));
    tally.add("nsentences", pass.utterances());
    for (const Pass::Part& part : pass.parts) {
      const std::vector<int64_t>& lengths = part.batch.stream(options_.counted_stream).lengths;
      tally.add("ntokens", std::reduce(lengths.begin(), lengths.end()));
    }
    return {sums.loss};
  }

  void summarize(const report::Totals& totals, double steps,
                 report::Record& record) const override {
    // A small batch may have no masked token.
    const double tokens = std::max(totals["total"], 1.0),
                 nll_loss = totals["nll_loss"] / tokens / std::numbers::ln2;
    record.add("loss", totals["loss"] / std::max(totals[kSampleSize], 1.0) / std::numbers::ln2, 3);
    if (options_.logs_nll_loss) record.add("nll_loss", nll_loss, 3);
    if (options_.loss.counts_correct) {
      record.add("total", totals["total"] / steps);
      record.add("n_correct", totals["n_correct"] / steps);
    }
    record.add("ppl", std::exp2(nll_loss), 2);
    if (options_.loss.counts_correct) record.add("accuracy", 100 * totals["n_correct"] / tokens, 3);
  }

  std::vector<std::string> scores() const override {
    std::vector<std::string> keys = {"loss", "ppl"};
    if (options_.logs_nll_loss) keys.emplace_back("nll_loss");
    if (options_.loss.counts_correct) keys.emplace_back("accuracy");
    return keys;
  }

 private:
  TokenLossOptions options_;
  const TokenPredictor& model_;
};

}  // namespace

void register_token_criteria(Catalog& catalog) {
  const auto add = [&](const std::string& name, const std::string& help,
                       TokenLossOptions (*declare)(const config::Reader&)) {
    catalog.criteria.add(
        {name, help, [name, declare](const config::Reader& reader) -> CriterionBuilder {
           return [name, options = declare(reader)](const Model& model, const Task& task) {
             const auto& predictor = require_capability<TokenPredictor>(model, "criterion " + name);
             task.dictionary(kTarget);  // It throws for a task that has no tokens to predict.
             return std::make_unique<TokenCrossEntropy>(options, predictor);
           };
         }});
  };
  add("cross_entropy", "The cross-entropy of each target token.", [](const config::Reader& reader) {
    const bool by_sentence = declare_sentence_average(reader);
    return TokenLossOptions{.sentence_avg = by_sentence, .logs_nll_loss = by_sentence};
  });
  add("label_smoothed_cross_entropy",
      "The cross-entropy of each target token, with label smoothing.",
      [](const config::Reader& reader) {
        config::Section section = reader.section("criterion");
        return TokenLossOptions{
            .loss = {.smoothing =
                         section.option("label_smoothing", 0.0,
                                        "The probability that is spread over the other symbols.",
                                        config::in_range(0, 1)),
                     .counts_correct =
                         section.option("report_accuracy", false,
                                        "Log how often the target is the likeliest symbol.")},
            .sentence_avg = declare_sentence_average(reader),
            .logs_nll_loss = true};
      });
  add("masked_lm", "The cross-entropy of each masked token.", [](const config::Reader& /*reader*/) {
    return TokenLossOptions{.counted_stream = kSourceText};
  });
}

}  // namespace fairtrain::criteria
