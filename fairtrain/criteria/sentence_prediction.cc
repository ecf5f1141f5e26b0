#include "fairtrain/criteria/sentence_prediction.h"

#include <numbers>
#include <numeric>

#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/capabilities/text_model.h"

namespace fairtrain::criteria {
namespace {

class SentenceLoss : public Criterion {
 public:
  explicit SentenceLoss(const Model& model)
      : model_(require_capability<SentenceClassifier>(model, "criterion sentence_prediction")) {
    if (model_.classes() > 0) return;
    throw UserError(
        {.what = "criterion sentence_prediction needs labelled sentences",
         .fix = "set task._name=sentence_prediction, or choose another criterion._name"});
  }

  std::vector<std::string> statistics() const override {
    return {"loss", std::string(kSampleSize), "ntokens", "nsentences", "ncorrect"};
  }

  Loss loss(const Pass& pass, Tally& tally) const override {
    const at::Tensor outputs = model_.classify(pass).to(at::kFloat),
                     labels = pass.joined(kLabel).values;
    const at::Tensor sum = model_.is_regression()
                               ? outputs.sub(labels).square().sum()
                               : outputs.log_softmax(1).gather(1, labels).sum().neg();
    if (!model_.is_regression())
      tally.add("ncorrect", outputs.argmax(1, /*keepdim=*/true).eq(labels).sum());
    tally.add("loss", sum);
    tally.add(kSampleSize, labels.numel());
    tally.add("nsentences", pass.utterances());
    for (const Pass::Part& part : pass.parts) {
      const std::vector<int64_t>& lengths =
          part.batch.stream(part.batch.streams.contains(kSourceText) ? kSourceText : kLabel)
              .lengths;
      tally.add("ntokens", std::reduce(lengths.begin(), lengths.end()));
    }
    return {sum};
  }

  /// As in fairseq, even a squared error is divided by ln 2.
  void summarize(const report::Totals& totals, double /*steps*/,
                 report::Record& record) const override {
    record.add("loss", totals["loss"] / totals[kSampleSize] / std::numbers::ln2, 3);
    record.add("nll_loss", totals["loss"] / totals["ntokens"] / std::numbers::ln2, 3);
    if (!model_.is_regression())
      record.add("accuracy", 100 * totals["ncorrect"] / totals["nsentences"], 1);
  }

  std::vector<std::string> scores() const override {
    if (model_.is_regression()) return {"loss", "nll_loss"};
    return {"loss", "nll_loss", "accuracy"};
  }

 private:
  const SentenceClassifier& model_;
};

}  // namespace

void register_sentence_prediction(Catalog& catalog) {
  catalog.criteria.add(
      {"sentence_prediction",
       "The cross-entropy of each sentence's class, or the squared error of its numbers.",
       [](const config::Reader& /*reader*/) -> CriterionBuilder {
         return [](const Model& model, const Task& /*task*/) {
           return std::make_unique<SentenceLoss>(model);
         };
       }});
}

}  // namespace fairtrain::criteria
