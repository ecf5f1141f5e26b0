// The CTC models against fairseq's recorded numbers. Each tolerance is ten times the rounding that
// tests/fixtures/fairseq/README.md reports for its quantity.

#include "fairtrain/models/wav2vec2/ctc_model.h"

#include <ATen/ops/cat.h>
#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"
#include "fairtrain/ops/ctc.h"
#include "tests/models/wav2vec2/recorded.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace fairtrain::wav2vec2 {
namespace {

using nlohmann::ordered_json;
using testing::fixture;
using testing::largest_difference;
using testing::relative_error;
using testing::to_vector;

Packed target_logits(const CtcModel& model, const Pass& pass) {
  return model.classify_frames(pass, model.heads()).front();
}

class RecordedCtc : public ::testing::TestWithParam<std::string> {
 protected:
  const ordered_json facts = read_json("ctc/" + GetParam() + ".json");
  const checkpoint::Node tensors =
      checkpoint::read(fixture("fairseq/ctc/" + GetParam() + ".safetensors"));
  const Pretrained source = read_pretrained(fixture("fairseq") / facts["checkpoint"]);
  const text::Dictionary dictionary = text::Dictionary::restore(source.head->symbols);

  at::Tensor tensor(const std::string& name) const { return tensors.at(name).as<at::Tensor>(); }

  Batch batch() const {
    Batch result{.ids = facts["train_ids"]};
    result.streams.emplace(
        kAudio, Padded{tensor("source"), to_vector(tensor("padding_mask").logical_not().sum(1))});
    result.streams.emplace(
        kTarget, Padded{tensor("target").to(at::kLong), to_vector(tensor("target_lengths"))});
    return result;
  }

  std::unique_ptr<CtcModel> model(CtcOptions options) const {
    options.encoder.front_end_gradient_scale = facts["feature_grad_mult"];
    auto built =
        std::make_unique<CtcModel>(Runtime{}, shape_of(source), outputs_of(source), options);
    transfer_weights(source, {{std::string(kTarget), dictionary}}, RandomKey(0), *built);
    built->parameters().begin_update(0);
    return built;
  }
};

INSTANTIATE_TEST_SUITE_P(, RecordedCtc,
                         ::testing::Values("wav2vec_ctc_base", "wav2vec_ctc_large", "hubert_ctc"),
                         [](const auto& info) { return info.param; });

TEST_P(RecordedCtc, PaddedBatchGivesFairseqsLogitsLossAndGradients) {
  const auto ours = model({.encoder = {.fairseq_padding = true}});
  const Packed logits = target_logits(*ours, Pass::over(batch(), {.training = true}));
  ASSERT_EQ(logits.lengths, to_vector(tensor("output_lengths")));
  const auto rows = logits.values.split_with_sizes(logits.lengths);
  const auto decodes = ops::ctc_greedy(logits);
  for (size_t i = 0; i < rows.size(); ++i) {
    const at::Tensor expected = tensor("logits").select(1, i).narrow(0, 0, logits.lengths[i]);
    EXPECT_LT(largest_difference(rows[i], expected), 2e-4);
    EXPECT_EQ(decodes[i], dictionary.encode(facts["greedy"][i].get<std::string>()));
  }

  const at::Tensor loss = ops::ctc_loss(logits, batch().stream(kTarget), true);
  EXPECT_NEAR(loss.item<double>() / facts["criterion"]["loss"].get<double>(), 1, 1e-5);
  loss.backward();
  const Parameters& parameters = ours->parameters();
  std::vector<std::string> without_gradient;
  for (const Parameters::Entry& entry : parameters.entries()) {
    if (!entry.optimized()) {
      without_gradient.push_back(entry.name);
    } else if (!entry.name.ends_with("k_proj.bias")) {  // Its true gradient is zero.
      EXPECT_LT(relative_error(entry.of(parameters.gradients()), tensor("grad." + entry.name)),
                1e-4)
          << entry.name;
    }
  }
  EXPECT_EQ(ordered_json(without_gradient), facts["without_gradient"]);
}

TEST_P(RecordedCtc, AnUtteranceInABatchGivesFairseqsLogitsForItAlone) {
  const Packed logits = target_logits(*model({}), Pass::over(batch()));
  const auto rows = logits.values.split_with_sizes(logits.lengths);
  for (size_t i = 0; i < rows.size(); ++i) {
    EXPECT_LT(largest_difference(rows[i], tensor(fmt::format("alone.{}.logits", i))), 2e-4);
  }
}

TEST_P(RecordedCtc, SplittingAMicrobatchChangesNoMaskAndNoDroppedLayer) {
  const data::MaskOptions masks{.apply = true,
                                .time = {.probability = 0.5, .length = 3},
                                .channel = {.probability = 0.3, .length = 2}};
  const auto ours = model({.encoder = {{.dropouts = {.layer = 0.4}}, masks}});
  const auto logits_of = [&](const Batch& piece) {
    return target_logits(*ours, Pass::over(piece, {.training = true}, RandomKey(5))).values;
  };
  const at::Tensor whole = logits_of(batch());
  const at::Tensor pieces =
      at::cat({logits_of(batch().piece(0, 1)), logits_of(batch().piece(1, 2))});
  EXPECT_LT(largest_difference(pieces, whole), 2e-4);
  EXPECT_GT(largest_difference(whole, target_logits(*ours, Pass::over(batch())).values), 0.1);
}

TEST_P(RecordedCtc, RecomputedLayersGiveTheSameGradients) {
  std::vector<at::Tensor> gradients;
  for (const bool recompute : {false, true}) {
    const auto ours =
        model({.encoder = {{.dropouts = {0.1, 0.1, 0.1}, .recompute_layers = recompute}}});
    const Packed logits = target_logits(*ours, Pass::over(batch(), {.training = true}));
    ops::ctc_loss(logits, batch().stream(kTarget), true).backward();
    gradients.push_back(ours->parameters().gradients());
  }
  EXPECT_LT(relative_error(gradients[1], gradients[0]), 1e-6);
}

TEST(CtcModel, FullSizeModelsHaveFairseqsKeysInItsOrder) {
  const ordered_json all = read_json("full_size_models.json");
  for (const char* name :
       {"wav2vec2_base_ctc", "wav2vec2_large_ctc", "hubert_base_ctc", "wav2vec2_base_ctc3"}) {
    const ordered_json &expected = all[name],
                       &pretrained = all[expected["pretrained"].get<std::string>()];
    ModelShape shape;
    shape.encoder.architecture =
        Architecture::read(config::parse_yaml(pretrained["options"].dump(), name));
    shape.encoder.label_embeddings =
        pretrained["shapes"].value("label_embs_concat", std::vector<int64_t>());
    const auto model = std::make_unique<CtcModel>(
        Runtime{}, shape, OutputShape{expected["outputs"], expected.value("additional_layers", 0)},
        CtcOptions());
    ordered_json shapes;
    for (const auto& entry : model->parameters().entries()) shapes[entry.name] = entry.shape;
    EXPECT_EQ(shapes, expected["shapes"]) << name;
    EXPECT_EQ(model->parameters().count(), expected["parameters"]) << name;
  }
}

}  // namespace
}  // namespace fairtrain::wav2vec2
