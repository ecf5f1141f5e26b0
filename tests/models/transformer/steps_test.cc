#include <ATen/ops/linear.h>

#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/core/tally.h"
#include "fairtrain/models/transformer/encoder_decoder.h"
#include "fairtrain/ops/packing.h"
#include "tests/models/transformer/from_flags.h"
#include "tests/support/tensors.h"

namespace fairtrain::transformer {
namespace {

using checkpoint::Node;
using tasks::TokenRow;
using testing::largest_difference;

/// The tokens of each row of a batch that fairseq padded on either side.
std::vector<TokenRow> unpadded_rows(const at::Tensor& tokens) {
  std::vector<TokenRow> rows;
  for (const at::Tensor& row : tokens.unbind(0))
    rows.push_back(testing::to_vector(row.masked_select(row.ne(text::Dictionary::kPad))));
  return rows;
}

/// Stands in for a task, for the criterion's check that there are targets.
struct DictionariesOnly : Task {
  const Dictionaries& dictionaries() const override { return all; }
  std::unique_ptr<Dataset> load(const std::string& /*subset*/, Purpose /*purpose*/,
                                const Model& /*model*/) const override {
    return nullptr;
  }
  Dictionaries all;
};

class RecordedStep : public ::testing::TestWithParam<std::string> {
 protected:
  at::Tensor tensor(const std::string& name) const { return tensors.at(name).as<at::Tensor>(); }

  LoadedModel load(const std::string& checkpoint) const {
    return app::builtin_catalog()
        .find_model(testing::fixture("text/" + checkpoint))
        .load({.data_folder = testing::fixture("text/" + step["data"].get<std::string>())});
  }

  Pass pass() const {
    const at::Tensor target = tensor("target");
    Batch batch{.ids = step["ids"]};
    batch.streams.emplace(kSourceText,
                          tasks::pad_tokens(unpadded_rows(tensor("src_tokens")), at::kCPU));
    batch.streams.emplace(kTarget, tasks::pad_tokens(unpadded_rows(target), at::kCPU));
    batch.streams.emplace(kLabel, Padded{target, std::vector<int64_t>(target.size(0), 1)});
    std::vector<TokenRow> places;
    for (const at::Tensor& row : target.unbind(0))
      places.push_back(testing::to_vector(row.ne(text::Dictionary::kPad).nonzero()));
    batch.streams.emplace(kMaskedPlaces, tasks::pad_tokens(places, at::kCPU));
    return Pass::over(batch);
  }

  at::Tensor logits(const Model& model) const {
    if (criterion == "sentence_prediction")
      return require_capability<SentenceClassifier>(model, "").classify(pass());
    const TokenPrediction prediction =
        require_capability<TokenPredictor>(model, "").predict_tokens(pass());
    return at::linear(prediction.states, prediction.weight, prediction.bias);
  }

  at::Tensor expected_logits() const {
    const at::Tensor all = tensor("logits");
    return all.dim() == 2 ? all : ops::without_padding({all, pass().joined(kTarget).lengths});
  }

  const nlohmann::ordered_json step = testing::recorded_text("steps/" + GetParam());
  const Node tensors =
      checkpoint::read(testing::fixture("text/steps/" + GetParam() + ".safetensors"));
  const std::string criterion = step["criterion"]["name"];
};

TEST_P(RecordedStep, GivesFairseqsLogitsLossAndGradients) {
  const LoadedModel loaded = load(step["checkpoint"]);
  Parameters& parameters = loaded.model->parameters();
  EXPECT_EQ(parameters.count(), step["parameters"]);
  EXPECT_LT(largest_difference(logits(*loaded.model), expected_logits()), 1e-4);

  const double smoothing = step["criterion"]["label_smoothing"];
  const run::Recipe recipe =
      recipe_of(fmt::format("data --arch transformer --criterion {} {}", criterion,
                            smoothing > 0 ? fmt::format("--label-smoothing {}", smoothing) : ""));
  DictionariesOnly task;
  task.all = loaded.dictionaries;
  const std::unique_ptr<Criterion> scorer = recipe.criterion(*loaded.model, task);
  Tally tally(scorer->statistics(), at::kCPU);
  parameters.begin_update(0);
  scorer->loss(pass(), tally).sum.backward();
  const report::Totals totals = tally.read(tally.sums());
  for (const auto& entry : step["criterion"].items()) {
    if (entry.key() == "name" || entry.key() == "label_smoothing") continue;
    EXPECT_NEAR(totals[entry.key()], entry.value().get<double>(),
                2e-5 * entry.value().get<double>())
        << entry.key();
  }
  std::vector<std::string> frozen;
  for (const Parameters::Entry& entry : parameters.entries()) {
    if (entry.kind == Parameters::Kind::kFrozen) frozen.push_back(entry.name);
    if (!entry.optimized() || entry.name.ends_with("k_proj.bias")) continue;
    EXPECT_LT(
        testing::relative_error(entry.of(parameters.gradients()), tensor("grad." + entry.name)),
        3e-4)
        << entry.name;
  }
  EXPECT_EQ(frozen, step["without_gradient"].get<std::vector<std::string>>());
}

INSTANTIATE_TEST_SUITE_P(, RecordedStep,
                         ::testing::Values("transformer_postln", "transformer_preln",
                                           "bart_summaries", "roberta", "roberta_classifier"));

TEST(OldLayouts, HoldTheWeightsOfTheNewOnes) {
  for (const auto& [name, data] : {std::pair{"transformer_preln", "separate-bin"},
                                   {"bart", "documents-bin"},
                                   {"roberta", "documents-bin"}}) {
    const LoadRequest request{.data_folder = testing::fixture("text/corpus") / data};
    const auto load = [&](const std::string& file) {
      return app::builtin_catalog()
          .find_model(testing::fixture("text/checkpoints") / file)
          .load(request)
          .model;
    };
    const auto recent = load(fmt::format("{}.pt", name)),
               old = load(fmt::format("{}_legacy.pt", name));
    const at::Tensor& weights = recent->parameters().master();
    EXPECT_TRUE(old->parameters().master().equal(
        name[0] == 't' ? weights : weights.to(at::kHalf).to(at::kFloat)))
        << name;
  }
}

}  // namespace

}  // namespace fairtrain::transformer
