// Whole runs of the wav2vec 2.0 family on the stand-in device.

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "fairtrain/app/catalog.h"
#include "fairtrain/base/files.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/models/transformer/shape.h"
#include "tests/stand_in/tiny_models.h"

namespace fairtrain::stand_in {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::Not;

/// An update waits once, for the gradient norm. A validation waits once for its totals, and in each
/// alphabet twice a batch, for the hypotheses and the references. LibTorch's CTC also waits.
void expect_only_planned_waits(const WatchedRun& run, const TinyModel& model, bool tuned) {
  const auto planned = [&](const std::function<bool(const Stage&)>& includes) {
    std::vector<std::string> causes = waits_in(run, includes);
    if (!tuned) std::erase_if(causes, [](const auto& cause) { return cause.starts_with("_ctc"); });
    return causes;
  };
  for (int64_t update = 0; update < kUpdates; ++update) {
    EXPECT_THAT(planned([&](const Stage& stage) { return is_in_update(stage, update); }),
                ElementsAre("a copy to the host"))
        << "in update " << update;
  }
  EXPECT_EQ(planned([](const Stage& stage) { return stage.phase == "validating"; }),
            std::vector<std::string>(model.name.ends_with("seq2seq") ? 0 : 2 * model.alphabets,
                                     "a copy to the host"));
  EXPECT_THAT(planned([](const Stage& stage) { return stage.phase == "exchanging scores"; }),
              ElementsAre("a copy to the host"));
}

TEST(TinyModels, CoverTheCatalog) {
  const Catalog& catalog = app::builtin_catalog();
  for (const auto& component : catalog.models.components()) {
    // The text architectures are sizes of the models that TextModels runs.
    if (transformer::find_architecture(component.name) != nullptr) continue;
    if (std::ranges::count(kClipModels, component.name) > 0 || component.name == "zipformer" ||
        component.name == kClassifier.name)
      continue;
    EXPECT_THAT(kTinyModels, Contains(Field(&TinyModel::name, component.name)));
  }
}

TEST(Variants, ClassifyWithNoUnplannedWait) {
  const auto encoder = [](const Overrides& options) {
    Overrides all;
    for (const std::string& option : options) all.push_back(kClassifier.encoder(option));
    return all;
  };
  const Overrides conformer =
      encoder({"layer_type=conformer", "attn_type=espnet", "depthwise_conv_kernel_size=5"});
  const std::map<std::string, Overrides> variants = {
      {"relative", conformer + encoder({"pos_enc_type=rel_pos"})},
      {"rotary", conformer + encoder({"pos_enc_type=rope"})},
      {"w2v_bert", conformer + encoder({"layer_type=w2v_bert", "pos_enc_type=relative_key",
                                        "filter_bank_input=true"})},
      {"all_layers", {"model.use_weighted_layer_sum=true"}},
      {"wavlm", encoder({"pos_enc_type=gated_buckets", "conv_pos_batch_norm=true"})},
      {"lora", encoder({"layer_type=trf_adp", "pos_conv_depth=2"}) +
                   Overrides{"optimization.lora_rank=2"}}};
  for (const auto& [name, particulars] : variants) {
    const TinyRuns runs(name == "w2v_bert" ? 320 : 20);
    std::string labels;
    for (int64_t row = 0; row < 2 * kMicrobatches * kUpdates; ++row)
      labels += row % 2 == 0 ? "a\n" : "b\n";
    write_file(runs.folder() / "train.label", labels);
    write_file(runs.folder() / "valid.label", "a\nb\n");
    const WatchedRun run =
        runs.train(name, kClassifier.overrides() + particulars + Overrides{kTuned, kBf16});
    for (int64_t update = 0; update < kUpdates; ++update) {
      EXPECT_THAT(waits_in_update(run, update), ElementsAre("a copy to the host")) << name;
    }
  }
}

TEST(Variants, ALengthAdapterTrainsAsOnTheCpuWithNoUnplannedWait) {
  const TinyModel& model = *std::ranges::find(kTinyModels, "wav2vec_ctc", &TinyModel::name);
  Overrides base = model.overrides();
  for (const char* option : {"layer_type=w2v_bert", "attn_type=espnet", "pos_enc_type=relative_key",
                             "depthwise_conv_kernel_size=5", "length_adapter_layers=1"})
    base.push_back(model.encoder(option));
  const TinyRuns runs;
  runs.train("cpu", base + Overrides{kUntuned, kSeparate}, at::kCPU);
  const WatchedRun run = runs.train("device", base + Overrides{kTuned, kMerged});
  runs.expect_same_results("device", "cpu", 1e-4);
  expect_only_planned_waits(run, model, /*tuned=*/true);
}

class EveryModel : public ::testing::TestWithParam<TinyModel> {
 protected:
  const TinyModel& model = GetParam();
  const Overrides base = model.overrides();
  TinyRuns runs;
};

TEST_P(EveryModel, TrainsAsOnTheCpuWithNoUnplannedWait) {
  runs.train("cpu", base + Overrides{kUntuned, kSeparate}, at::kCPU);
  for (const char* kernels : {kUntuned, kTuned}) {
    for (const char* merging : {kSeparate, kMerged}) {
      const std::string name = fmt::format("{}-{}", kernels == kTuned, merging == kMerged);
      SCOPED_TRACE(fmt::format("{} {}", kernels, merging));
      const WatchedRun run = runs.train(name, base + Overrides{kernels, merging});
      // As for fairseq's recorded losses: sums in another order, magnified by Adam.
      runs.expect_same_results(name, "cpu", 1e-4);
      expect_only_planned_waits(run, model, kernels == kTuned);
      EXPECT_EQ(run.launches_of(0).back().stage.pass, merging == kMerged ? 1 : kMicrobatches);
    }
  }

  // Only 16 bits reach flash attention. The tolerance is twenty roundings, about one for each layer
  // that a number passes.
  for (const auto& [precision, bits] : {std::pair(kFp16, 11), std::pair(kBf16, 8)}) {
    SCOPED_TRACE(precision);
    const bool tuned = precision == kFp16;
    const std::string name = std::to_string(bits);
    const WatchedRun run =
        runs.train(name, base + Overrides{precision, tuned ? kTuned : kUntuned, kMerged});
    runs.expect_same_results(name, "cpu", std::ldexp(20, -bits));
    expect_only_planned_waits(run, model, tuned);
    EXPECT_THAT(run.journal.launches, Contains(Field(&Launch::op, "_flash_attention_backward")));
  }
}

TEST_P(EveryModel, RepeatsItsDropoutWhenResumedAndRecomputed) {
  Overrides noisy = base + Overrides{kBf16, kTuned, kMerged};
  for (const char* option :
       {"dropout", "dropout_input", "attention_dropout", "activation_dropout"}) {
    noisy.push_back(fmt::format("model.{}=0.1", option));
  }
  const Overrides recomputing = noisy + Overrides{"model.checkpoint_activations=true"};
  expect_only_planned_waits(runs.train("straight", recomputing), model, /*tuned=*/true);
  runs.train("resumed", recomputing + Overrides{"optimization.max_update=1"});
  runs.train("resumed", recomputing);
  runs.expect_same_results("resumed", "straight", 0);
}

TEST_P(EveryModel, LaunchesOnlyTheTunedOpsThatItDeclares) {
  const WatchedRun run = runs.train(
      "run", base + Overrides{kFp16, kTuned, "model.dropout=0.1", "checkpoint.no_save=true"},
      kDevice, Arithmetic::kSkipped);
  // A kernel's name starts with its op's. These two belong to no op of a model.
  std::set<std::string> undeclared;
  for (const Launch& launch : run.journal.launches) {
    if (launch.op.starts_with("fairtrain::")) undeclared.insert(launch.op);
  }
  EXPECT_EQ(undeclared.erase("fairtrain::adam"), 1);
  undeclared.erase("fairtrain::add_column_sums");
  ASSERT_THAT(undeclared, Not(IsEmpty()));
  for (const OpUse& use : run.tuned_ops) {
    std::erase_if(undeclared, [&](const std::string& kernel) {
      return kernel.starts_with(fmt::format("fairtrain::{}", name_of(use.op))) &&
             (use.trains || !kernel.ends_with("_backward"));
    });
  }
  EXPECT_THAT(undeclared, IsEmpty());
}

TEST_P(EveryModel, WorksOnTheWeightsAloneOnceAnUpdate) {
  for (const char* kernels : {kUntuned, kTuned}) {
    const auto work_on_weights = [&](int64_t passes) {
      const Overrides overrides = {kFp16,
                                   kernels,
                                   kSeparate,
                                   model.layer_drop(0),
                                   fmt::format("optimization.update_freq={}", passes),
                                   "checkpoint.no_save=true"};
      std::map<std::string, int64_t> counts;
      for (const Launch& launch :
           runs.train("run", base + overrides, kDevice, Arithmetic::kSkipped).launches_of(1)) {
        // The stand-in takes integers for constants, so looking up a batch's tokens would count.
        const bool embeds = model.name.ends_with("seq2seq") && launch.op == "index_select";
        if (launch.only_weights && !embeds) ++counts[launch.op];
      }
      return counts;
    };
    const std::map<std::string, int64_t> with_one_pass = work_on_weights(1);
    EXPECT_THAT(with_one_pass, Not(IsEmpty()));
    EXPECT_EQ(work_on_weights(kMicrobatches), with_one_pass) << kernels;
  }
}

INSTANTIATE_TEST_SUITE_P(StandIn, EveryModel, ::testing::ValuesIn(kTinyModels),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace fairtrain::stand_in
