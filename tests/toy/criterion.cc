// The criterion `toy_cross_entropy`.

#include <numbers>

#include "fairtrain/ops/packing.h"
#include "tests/toy/family.h"
#include "tests/toy/model.h"

namespace fairtrain::toy {
namespace {

class CrossEntropy : public Criterion {
 public:
  explicit CrossEntropy(const Model& model)
      : model_(require_capability<Reverser>(model, "criterion toy_cross_entropy")) {}

  std::vector<std::string> statistics() const override {
    return {"loss", std::string(kSampleSize), "ntokens", "nsentences"};
  }

  Loss loss(const Pass& pass, Tally& tally) const override {
    const Padded targets = pass.joined(kTarget);
    const at::Tensor logits = model_.decode(pass, model_.encode(pass), targets).values;
    const at::Tensor sum = logits.log_softmax(1, at::kFloat)
                               .gather(1, ops::without_padding(targets).unsqueeze(1))
                               .sum()
                               .neg();
    tally.add("loss", sum);
    tally.add(kSampleSize, logits.size(0));
    tally.add("ntokens", logits.size(0));
    tally.add("nsentences", pass.utterances());
    return {sum};
  }

  void summarize(const report::Totals& totals, double /*steps*/,
                 report::Record& record) const override {
    record.add("loss", totals["loss"] / totals[kSampleSize] / std::numbers::ln2, 3);
  }

  std::vector<std::string> scores() const override { return {"loss"}; }

 private:
  const Reverser& model_;
};

}  // namespace

void register_criterion(Catalog& catalog) {
  catalog.criteria.add({"toy_cross_entropy", "The cross-entropy of each next symbol.",
                        [](const config::Reader& /*reader*/) -> CriterionBuilder {
                          return [](const Model& model, const Task& /*task*/) {
                            return std::make_unique<CrossEntropy>(model);
                          };
                        }});
}

}  // namespace fairtrain::toy
