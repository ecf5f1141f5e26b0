// Whole runs of every model on the stand-in device. A tensor left on the host ends a run with an
// exception, and so fails whichever test made it.

#include <algorithm>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "fairtrain/app/catalog.h"
#include "fairtrain/base/files.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/models/transformer/shape.h"
#include "tests/stand_in/corpus.h"
#include "tests/stand_in/watched_run.h"
#include "tests/toy/family.h"

namespace fairtrain::stand_in {
namespace {

using Overrides = std::vector<std::string>;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr const char* kTuned = "common.kernels=fused";
constexpr const char* kUntuned = "common.kernels=reference";
constexpr const char* kMerged = "optimization.merge_batches=true";
constexpr const char* kSeparate = "optimization.merge_batches=false";
constexpr const char* kFp16 = "common.fp16=true";
constexpr const char* kBf16 = "common.bf16=true";
constexpr int64_t kUpdates = 2;
constexpr int64_t kMicrobatches = 3;  ///< In an update.

Overrides operator+(Overrides first, const Overrides& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct TinyModel {
  std::string name;
  bool large_style;
  int64_t alphabets;  ///< None if it pre-trains.
  Overrides particulars;

  /// Pre-training and fine-tuning keep the encoder's options in different places.
  std::string encoder(std::string_view option) const {
    return fmt::format("model.{}{}", alphabets > 0 ? "w2v_args.model." : "", option);
  }
  std::string layer_drop(double chance) const {
    return fmt::format("model.{}layerdrop={}", alphabets > 0 ? "" : "encoder_", chance);
  }

  Overrides overrides() const {
    Overrides all = {"model._name=" + name, layer_drop(0.3)};
    for (const char* option :
         {"conv_feature_layers='[(16,10,5),(16,3,2),(16,2,2)]'", "encoder_layers=3",
          "encoder_embed_dim=32", "encoder_ffn_embed_dim=48", "encoder_attention_heads=2",
          "conv_pos=16", "conv_pos_groups=4"}) {
      all.push_back(encoder(option));
    }
    for (const char* option :
         {"extractor_mode=layer_norm", "conv_bias=true", "layer_norm_first=true"}) {
      if (large_style) all.push_back(encoder(option));
    }
    if (alphabets > 0) all = all + Overrides{"model.apply_mask=true", "task.labels=ltr"};
    return all + particulars;
  }
};

std::ostream& operator<<(std::ostream& out, const TinyModel& model) {
  return out << model.name << (model.large_style ? "_large" : "");
}

const Overrides kCtc = {"task._name=audio_finetuning", "criterion._name=ctc"};
const Overrides kContrastive = {"task._name=audio_pretraining", "criterion._name=wav2vec",
                                "criterion.infonce=true",       "criterion.loss_weights=[0.1,10]",
                                "model.quantize_targets=true",  "model.latent_vars=10",
                                "model.num_negatives=5",        "model.feature_grad_mult=0.1"};
const TinyModel kBaseCtc{"wav2vec_ctc", false, 1, kCtc};
const TinyModel kLargeCtc{"wav2vec_ctc", true, 1, kCtc};
const std::vector<TinyModel> kTinyModels = {
    kBaseCtc,
    kLargeCtc,
    {"hubert_ctc",
     false,
     1,
     {"task._name=hubert_pretraining", "task.fine_tuning=true", "task.labels=[ltr]",
      "criterion._name=ctc", "model.feature_grad_mult=0.5"}},
    {"wav2vec_ctc2", false, 2, {"task._name=audio_multitraining", "criterion._name=multi_ctc"}},
    {"wav2vec_ctc3", true, 1, kCtc + Overrides{"model.freeze_finetune_updates=1"}},
    {"wav2vec_seq2seq",
     false,
     1,
     {"task._name=audio_finetuning", "task.autoregressive=true", "criterion._name=cross_entropy",
      "model.decoder_layers=1", "model.decoder_embed_dim=16", "model.decoder_ffn_embed_dim=24",
      "model.decoder_attention_heads=2"}},
    {"wav2vec2", false, 0, kContrastive},
    {"wav2vec2", true, 0, kContrastive + Overrides{"task.enable_padding=true"}},
    {"hubert",
     false,
     0,
     {"task._name=hubert_pretraining", "task.labels=[km]", "task.label_rate=800",
      "criterion._name=hubert", "criterion.loss_weights=[10]"}},
};

const TinyModel kClassifier{"wav2vec_classifier",
                            true,
                            1,
                            {"task._name=audio_classification", "task.labels=label",
                             "criterion._name=sentence_prediction"}};

const std::vector<std::string> kClipModels = {"av_hubert", "av_hubert_seq2seq", "av_hubert_ctc"};

/// Runs of tiny.yaml on a corpus of their own.
class TinyRuns {
 public:
  /// The utterances have 26 to 45 frames for a front end with this `hop`, in samples.
  explicit TinyRuns(int64_t hop = 20) {
    std::vector<int64_t> lengths;
    for (int64_t i = 0; i < 2 * kMicrobatches * kUpdates; ++i)
      lengths.push_back(hop * (450 - 17 * i) / 10);
    write_corpus(folder_, "train", lengths, 5 * hop);
    write_corpus(folder_, "valid", {lengths[1], lengths[8]}, 5 * hop);
  }

  const std::filesystem::path& folder() const { return folder_.path(); }

  /// A run with the `name` of an earlier one goes on from that one's checkpoint.
  WatchedRun train(const std::string& name, const Overrides& overrides, at::Device device = kDevice,
                   Arithmetic arithmetic = Arithmetic::kComputed) const {
    return watch_run({.config_dir = testing::source_path("tests/stand_in"),
                      .config_name = "tiny",
                      .overrides = overrides + Overrides{"task.data=" + folder_.path().string()}},
                     device, folder_.path() / name, arithmetic);
  }

  /// Each loss and gradient norm that a run logged, validation included.
  std::map<std::string, double> results(const std::string& name) const {
    std::map<std::string, double> found;
    std::istringstream lines(read_file(folder_.path() / name / "checkpoints/metrics.jsonl"));
    for (std::string line; std::getline(lines, line);) {
      const nlohmann::json row = nlohmann::json::parse(line);
      for (const char* key : {"loss", "gnorm"}) {
        if (row["split"] == "train" || !row.contains(key)) continue;
        found[fmt::format("{} {} at update {}", row["split"].get<std::string>(), key,
                          row["num_updates"].get<int>())] = row[key];
      }
    }
    return found;
  }

  void expect_same_results(const std::string& name, const std::string& expected, double tolerance,
                           std::string_view only = "") const {
    const std::map<std::string, double> ours = results(name), theirs = results(expected);
    ASSERT_EQ(theirs.size(), 2 * kUpdates + 1);
    for (const auto& [key, value] : theirs) {
      if (key.find(only) == std::string::npos) continue;
      EXPECT_NEAR(ours.at(key), value, tolerance * value) << key;
    }
  }

 private:
  testing::TempFolder folder_;
};

std::vector<std::string> waits_in(const WatchedRun& run,
                                  const std::function<bool(const Stage&)>& includes) {
  std::vector<std::string> causes;
  for (const Wait& wait : run.journal.waits) {
    if (includes(wait.stage)) causes.push_back(wait.cause);
  }
  return causes;
}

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
      EXPECT_THAT(waits_in(run, [&](const Stage& stage) { return is_in_update(stage, update); }),
                  ElementsAre("a copy to the host"))
          << name;
    }
  }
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

TEST(ToyFamily, TrainsAsOnTheCpuWithCausalAndCrossFlashAttention) {
  Catalog catalog = app::builtin_catalog();
  toy::register_family(catalog);
  const TinyRuns runs;
  const auto train = [&](const std::string& name, at::Device device, const Overrides& more) {
    const Overrides base = {"model.dropout=0", "optimization.max_update=2",
                            "optimization.update_freq=3"};
    return watch_run({testing::source_path("tests/toy"), "toy", base + more}, device,
                     runs.folder() / name, Arithmetic::kComputed, catalog);
  };
  train("cpu", at::kCPU, {kUntuned, kSeparate});
  const WatchedRun run =
      train("device", kDevice, {kFp16, kTuned, kMerged, "common.fp16_init_scale=1"});
  runs.expect_same_results("device", "cpu", std::ldexp(20, -11));
  EXPECT_THAT(run.journal.launches, Contains(Field(&Launch::op, "_flash_attention_backward")));
  EXPECT_THAT(waits_in(run, [](const Stage& stage) { return is_in_update(stage, 1); }),
              ElementsAre("a copy to the host"));
}

class TextModels : public ::testing::TestWithParam<std::string> {
 protected:
  WatchedRun train(const std::string& name, at::Device device, const Overrides& more) const {
    const Overrides base = {"corpus=" + testing::fixture("text/corpus").string(),
                            "optimization.max_update=2", "optimization.update_freq=3",
                            "common.fp16_init_scale=1"};
    return watch_run({testing::source_path("tests/programs/text_recipes"), GetParam(), base + more},
                     device, runs.folder() / name);
  }

  TinyRuns runs;
};

TEST_P(TextModels, TrainAsOnTheCpuWithNoUnplannedWait) {
  Overrides plain = {"model.dropout=0", "model.attention_dropout=0", "model.activation_dropout=0"};
  if (GetParam() == "classifier") plain.emplace_back("model.pooler_dropout=0");
  train("cpu", at::kCPU, plain + Overrides{kUntuned, kSeparate});
  for (const bool half : {false, true}) {
    const std::string name = half ? "fp16" : "fp32";
    const WatchedRun run =
        train(name, kDevice,
              plain + (half ? Overrides{kFp16, kTuned, kMerged} : Overrides{kUntuned, kSeparate}));
    runs.expect_same_results(name, "cpu", half ? std::ldexp(20, -11) : 1e-4);
    EXPECT_THAT(waits_in(run, [](const Stage& stage) { return is_in_update(stage, 1); }),
                ElementsAre("a copy to the host"));
    EXPECT_EQ(
        std::ranges::count(run.journal.launches, "_flash_attention_backward", &Launch::op) > 0,
        half);
  }
}

TEST_P(TextModels, RepeatTheirDropoutWhenResumedAndRecomputed) {
  const Overrides noisy = {kBf16, kTuned, kMerged, "model.checkpoint_activations=true"};
  train("straight", kDevice, noisy);
  train("resumed", kDevice,
        noisy + Overrides{"optimization.max_update=1", "dataset.validate_after_updates=2"});
  train("resumed", kDevice, noisy);
  runs.expect_same_results("resumed", "straight", 0);
}

INSTANTIATE_TEST_SUITE_P(StandIn, TextModels,
                         ::testing::Values("transformer", "bart", "roberta", "classifier"));

class ClipModels : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    write_clips(clips, "train", {20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9});
    write_clips(clips, "valid", {15, 11});
  }

  WatchedRun train(const std::string& name, at::Device device, const Overrides& more) const {
    const Overrides base = {"corpus=" + clips.path().string(),
                            "optimization.max_update=2",
                            "optimization.update_freq=3",
                            "common.fp16_init_scale=1",
                            "dataset.batch_size=2",
                            "task.image_crop_size=20"};
    return watch_run({testing::source_path("tests/programs/clip_recipes"), GetParam(), base + more},
                     device, runs.folder() / name);
  }

  testing::TempFolder clips;
  TinyRuns runs;
};

TEST_P(ClipModels, TrainAsOnTheCpuWithNoUnplannedWait) {
  train("cpu", at::kCPU, {"chance=0", kUntuned, kSeparate});
  for (const bool half : {false, true}) {
    const std::string name = half ? "fp16" : "fp32";
    const WatchedRun run = train(name, kDevice,
                                 half ? Overrides{"chance=0", kFp16, kTuned, kMerged}
                                      : Overrides{"chance=0", kTuned, kSeparate});
    // Rounding to 16 bits moves a ResNet's inputs across the kinks of its activations and of its
    // pooling, where the gradient jumps. The loss does not.
    runs.expect_same_results(name, "cpu", half ? std::ldexp(20, -11) : 1e-4, half ? "loss" : "");
    EXPECT_THAT(waits_in(run, [](const Stage& stage) { return is_in_update(stage, 1); }),
                ElementsAre("a copy to the host"));
  }
}

TEST_P(ClipModels, RepeatTheirChoicesWhenResumedAndRecomputed) {
  const Overrides noisy = {kBf16, kTuned, kMerged, "model.checkpoint_activations=true"};
  train("straight", kDevice, noisy);
  train("resumed", kDevice,
        noisy + Overrides{"optimization.max_update=1", "dataset.validate_after_updates=2"});
  train("resumed", kDevice, noisy);
  runs.expect_same_results("resumed", "straight", 0);
}

INSTANTIATE_TEST_SUITE_P(StandIn, ClipModels, ::testing::ValuesIn(kClipModels));

class ZipformerModel : public ::testing::Test {
 protected:
  WatchedRun train(const std::string& name, at::Device device, const Overrides& more) const {
    const Overrides base = {
        "task.data=" + testing::fixture("fairseq/corpus").string(),
        "task.bpe_model=" + testing::fixture("zipformer/lang/bpe.model").string(),
        "optimization.max_update=2", "optimization.update_freq=3"};
    return watch_run({testing::source_path("tests/programs"), "zipformer", base + more}, device,
                     runs.folder() / name);
  }

  TinyRuns runs;
};

TEST_F(ZipformerModel, TrainsAsOnTheCpuWithNoUnplannedWait) {
  for (const std::string mode : {"all", "editors"}) {
    const Overrides base = {"model.regularisers=" + mode};
    train(mode + "-cpu", at::kCPU, base + Overrides{kUntuned});
    for (const bool half : {false, true}) {
      const std::string name = mode + (half ? "-fp16" : "-fp32");
      const WatchedRun run =
          train(name, kDevice, base + (half ? Overrides{kFp16, kTuned} : Overrides{kTuned}));
      runs.expect_same_results(name, mode + "-cpu", half ? std::ldexp(20, -11) : 1e-4);
      EXPECT_THAT(waits_in(run, [](const Stage& stage) { return is_in_update(stage, 1); }),
                  ElementsAre("a copy to the host"));
      for (const char* kernel : {"fairtrain::swoosh_backward", "fairtrain::lattice_paths"})
        EXPECT_THAT(run.journal.launches, Contains(Field(&Launch::op, kernel)));
    }
  }
}

TEST_F(ZipformerModel, RepeatsItsChoicesWhenResumedAndRecomputed) {
  const Overrides noisy = {kBf16, kTuned, "model.checkpoint_activations=true"};
  train("straight", kDevice, noisy);
  train("resumed", kDevice,
        noisy + Overrides{"optimization.max_update=1", "dataset.validate_after_updates=2"});
  train("resumed", kDevice, noisy);
  runs.expect_same_results("resumed", "straight", 0);
}

/// The launches of a pass with the benchmark's depth, front end and dropout, at a tiny width.
int64_t launches_of_a_pass(const TinyModel& model, int64_t layers) {
  const Overrides overrides = {
      kFp16,
      kTuned,
      kSeparate,
      model.layer_drop(0),
      model.encoder(fmt::format("encoder_layers={}", layers)),
      model.encoder("conv_feature_layers='[(16,10,5)] + [(16,3,2)] * 4 + [(16,2,2)] * 2'"),
      "model.activation_dropout=0.1",
      "optimization.max_update=1",
      "checkpoint.no_save=true"};
  const WatchedRun run =
      TinyRuns(/*hop=*/320)
          .train("run", model.overrides() + overrides, kDevice, Arithmetic::kSkipped);
  return std::ranges::count(run.launches_of(0), 2,
                            [](const Launch& launch) { return launch.stage.pass; });
}

// Lower a ceiling when a change saves launches. `make count-launches` shows where they are.
TEST(Launches, OfABasePassStayUnderTheirCeiling) {
  EXPECT_LE(launches_of_a_pass(kBaseCtc, 12), 457);
}

TEST(Launches, OfALargePassStayUnderTheirCeiling) {
  EXPECT_LE(launches_of_a_pass(kLargeCtc, 24), 749);
}

}  // namespace
}  // namespace fairtrain::stand_in
