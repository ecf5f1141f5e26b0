#include <set>

#include <gmock/gmock.h>

#include "fairtrain/models/zipformer/icefall_run.h"
#include "fairtrain/models/zipformer/losses.h"
#include "tests/models/zipformer/recorded.h"

namespace fairtrain::zipformer {
namespace {

constexpr double kOutputTolerance = 3e-4;

/// Every k-th element, as the recordings keep them.
at::Tensor sampled(const at::Tensor& x, int64_t count) {
  const int64_t step = (x.numel() + count - 1) / count;
  return x.flatten().slice(0, 0, {}, step + (step % 2 == 0 ? 1 : 0));
}

class RecordedBatch : public ::testing::TestWithParam<std::string> {
 protected:
  RecordedBatch() {
    const NamedTensors input = recorded_tensors("batches/input");
    batch.ids = {0, 1, 2};
    batch.streams.emplace(kFilterBanks,
                          Padded{input.at("features"), to_vector(input.at("feature_lens"))});
    batch.streams.emplace(kTarget, Padded{input.at("targets"), to_vector(input.at("target_lens"))});
    model->parameters().begin_update(0);
    run.step.update = facts["batch_idx_train"];
  }

  void train(Regularisers::Mode mode, Dice dice = {}) {
    run.chance = {mode, facts["batch_count"], std::move(dice), {}};
    run.step.training = true;
    --run.step.update;
  }

  Losses compute(const Batch& input, std::optional<Chunking> chunking = {}) const {
    config::Section defaults = config::Reader::describing().section("criterion");
    return Losses::of(*model, input, chunking.value_or(model->chunking_of({})), run,
                      LossOptions::declare(defaults));
  }

  static void expect_losses(const Losses& losses, const Json& expected) {
    const std::map<std::string, at::Tensor> ours{{"loss", losses.total},
                                                 {"simple_loss", losses.simple.losses},
                                                 {"pruned_loss", losses.pruned},
                                                 {"ctc_loss", losses.ctc}};
    for (const auto& [name, values] : ours) {
      const double sum = expected[name];
      EXPECT_NEAR(values.sum().item<double>(), sum, std::max(2e-4 * sum, kOutputTolerance)) << name;
      for (int64_t row = 0;
           values.dim() == 1 && expected.contains("per_utterance") && row < values.size(0); ++row) {
        EXPECT_NEAR(values[row].item<double>(), expected["per_utterance"][name][row].get<double>(),
                    kOutputTolerance)
            << name;
      }
    }
    EXPECT_EQ(losses.bands.nodes.size(2), expected["range_width"]);
  }

  void expect_gradients(const NamedTensors& expected, int64_t samples) const {
    int64_t place = 0;
    for (const auto& [name, stored] : tensors_of(files.content.at("model"))) {
      const at::Tensor gradient =
          model->parameters().find(name)->of(model->parameters().gradients());
      const auto norm = expected.at("grad_norms")[place++].item<double>();
      EXPECT_NEAR(gradient.norm().item<double>(), norm, 8e-4 * norm) << name;
      if (norm > 0) {
        EXPECT_LE(relative_error(sampled(gradient, samples), expected.at("grad." + name)), 8e-4)
            << name;
      }
    }
  }

  void expect_output(const at::Tensor& found, const std::string& name) const {
    EXPECT_LE(largest_difference(found, tensors.at(name)), kOutputTolerance) << name;
  }

  const Json facts = recorded_facts("batches/" + GetParam());
  const NamedTensors tensors = recorded_tensors("batches/" + GetParam());
  const ModelFiles files = recorded_files(GetParam());
  const std::unique_ptr<Zipformer> model = StoredModel::read(files).build({});
  Batch batch;
  zipformer::Run run{.reads_padding = true};
};

TEST_P(RecordedBatch, HasIcefallsTensorsLossesAndGradients) {
  NamedTensors seen;
  run.step.inspector = [&](std::string_view name, const at::Tensor& output) {
    seen[std::string(name)] = output[1];
  };
  const Losses losses = compute(batch);
  expect_output(seen.at("encoder_embed.conv")[5].t(), "conv");
  expect_output(seen.at("encoder_embed.convnext")[5].t(), "convnext");
  expect_output(seen.at("encoder_embed"), "embed");
  for (const auto& [name, unused] : tensors) {
    if (name.starts_with("stack."))
      expect_output(seen.at("encoder.encoders." + name.substr(6)), name);
    if (name.starts_with("layer."))
      expect_output(
          seen.at(name == "layer.input" ? "the input of stack 2"
                                        : "encoder.encoders.2.encoder.layers.0." + name.substr(6)),
          name);
  }
  const at::Tensor &encoded = losses.encoded.values,
                   decoded = model->head()->decode(batch.stream(kTarget), run);
  expect_output(encoded, "encoder_out");
  expect_output(decoded, "decoder_out");
  expect_output(model->head()->simple_acoustic(encoded), "simple_am");
  expect_output(model->head()->simple_language(decoded), "simple_lm");
  expect_output(model->ctc_logits(encoded).log_softmax(2), "ctc_log_probs");
  expect_output(losses.simple.symbol_occupancy.transpose(1, 2).slice(1, 0, -1), "symbol_occupancy");
  expect_output(losses.simple.blank_occupancy.transpose(1, 2), "blank_occupancy");
  EXPECT_EQ(losses.encoded.lengths, to_vector(tensors.at("encoder_out_lens")));
  EXPECT_EQ(to_vector(losses.bands.starts), to_vector(tensors.at("range_starts")));
  expect_losses(losses, facts["eval"]);
  losses.total.backward();
  expect_gradients(tensors, 64);
}

TEST_P(RecordedBatch, HasIcefallsGradientsUnderEveryEditorWithTheTunedKernels) {
  train(Regularisers::Mode::kEditors);
  run.step.kernels = Kernels::fused();
  const Losses losses = compute(batch);
  expect_losses(losses, facts["gated"]);
  losses.total.backward();
  expect_gradients(recorded_tensors("batches/" + GetParam() + ".gated"), 16);
}

TEST_P(RecordedBatch, GivesEachRowItsResultAloneUnlessPaddingIsRead) {
  run.reads_padding = false;
  const Losses together = compute(batch);
  for (int64_t row = 0; row < batch.size(); ++row) {
    const Json& expected = facts["alone"][row];
    const int64_t frames = together.encoded.lengths[row];
    expect_losses(compute(batch.piece(row, 1)), expected);
    expect_output(together.encoded.values[row].narrow(0, 0, frames),
                  fmt::format("alone.{}.encoder_out", row));
    EXPECT_EQ(to_vector(together.bands.starts[row].narrow(0, 0, frames)),
              to_vector(tensors.at(fmt::format("alone.{}.range_starts", row))));
    EXPECT_NEAR(together.simple.losses[row].item<double>(), expected["simple_loss"].get<double>(),
                kOutputTolerance);
    EXPECT_NEAR(together.pruned[row].item<double>(), expected["pruned_loss"].get<double>(),
                kOutputTolerance);
  }
}

INSTANTIATE_TEST_SUITE_P(Zipformer, RecordedBatch, ::testing::Values("noncausal", "causal"));

using CausalBatch = RecordedBatch;

TEST_P(CausalBatch, FollowsOtherChunks) {
  for (size_t i = 0; i < facts["chunks"].size(); ++i) {
    const Json& expected = facts["chunks"][i];
    const Chunking chunking{expected["chunk_size"], expected["left_context_frames"]};
    run.reads_padding = true;
    const Losses losses = compute(batch, chunking);
    expect_losses(losses, expected);
    expect_output(losses.encoded.values[1], fmt::format("chunks.{}.encoder_out", i));

    run.reads_padding = false;
    const at::Tensor alone = compute(batch.piece(2, 1), chunking).encoded.values[0];
    EXPECT_LE(largest_difference(
                  compute(batch, chunking).encoded.values[2].narrow(0, 0, alone.size(0)), alone),
              kOutputTolerance);
  }
}

TEST_P(CausalBatch, LeavesOutWhatIcefallsMasksDo) {
  const NamedTensors drawn = recorded_tensors("batches/causal.drawn");
  std::set<std::string> skipped, asked;
  for (const std::string name : facts["drawn"]["no_position_scores"])
    skipped.insert(name + ".positions");
  for (const std::string name : facts["drawn"]["constant_attention"])
    skipped.insert(name.substr(0, name.rfind('.')) + ".nonlin_attention.weights");
  train(Regularisers::Mode::kAll,
        [&](const std::string& name, int64_t count, double /*probability*/) {
          if (!drawn.contains("keep." + name))
            return std::vector<float>(count, skipped.contains(name) ? 0 : 1);
          asked.insert(name);
          const std::vector<int64_t> kept = to_vector(drawn.at("keep." + name));
          return std::vector<float>(kept.begin(), kept.end());
        });
  const Losses losses = compute(batch);
  EXPECT_EQ(asked.size(), drawn.size() - 1);
  EXPECT_LE(largest_difference(losses.encoded.values, drawn.at("encoder_out")), kOutputTolerance);
  expect_losses(losses, facts["drawn"]);
}

INSTANTIATE_TEST_SUITE_P(Zipformer, CausalBatch, ::testing::Values("causal"));

}  // namespace
}  // namespace fairtrain::zipformer
