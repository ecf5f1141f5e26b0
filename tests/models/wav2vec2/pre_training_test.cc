// The pre-training models and losses against fairseq's recorded numbers. Each tolerance is ten
// times the rounding that tests/fixtures/fairseq/README.md reports for its quantity.

#include <nlohmann/json.hpp>

#include "fairtrain/app/catalog.h"
#include "fairtrain/base/files.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/models/wav2vec2/contrastive_model.h"
#include "fairtrain/models/wav2vec2/unit_model.h"
#include "tests/models/wav2vec2/recorded.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace fairtrain::wav2vec2 {
namespace {

using config::Value;
using nlohmann::ordered_json;
using testing::fixture;
using testing::largest_difference;
using testing::relative_error;
using testing::to_vector;

template <class Builder>
Builder declare(const Registry<Component<Builder>>& registry, const Value& config,
                const std::string& group) {
  const config::Reader reader(config, config::Reader::Unknown::kIgnore);
  const std::string name = *config.find(group + "._name")->get<std::string>();
  const auto& all = registry.components();
  Builder builder = std::ranges::find(all, name, &Component<Builder>::name)->declare(reader);
  reader.finish();
  return builder;
}

/// Hands a criterion what a model made of the recorded random choices.
class Replay : public Model, public ContrastivePredictor, public UnitPredictor {
 public:
  explicit Replay(const Model& model) : Model({}), model_(model) {}

  Contrast contrasted;
  UnitPrediction predicted;

  int64_t negatives() const override { return as<ContrastivePredictor>().negatives(); }
  std::optional<CodebookShape> codebook() const override {
    return as<ContrastivePredictor>().codebook();
  }
  Coverage coverage() const override { return as<UnitPredictor>().coverage(); }
  std::vector<Contrast> contrast(const Pass& /*pass*/) const override { return {contrasted}; }
  std::vector<UnitPrediction> predict_units(const Pass& /*pass*/) const override {
    return {predicted};
  }
  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override {
    return model_.activation_bytes(batch, kernels);
  }
  void describe(Value& config) const override { model_.describe(config); }

  template <class T>
  const T& as() const {
    return dynamic_cast<const T&>(model_);
  }

 private:
  const Model& model_;
};

class Recorded : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    std::filesystem::path weights = fixture("fairseq") / facts["checkpoint"];
    config.set("model.w2v_path", Value(weights.string()));
    const Value recipe =
        config::parse_yaml(read_file(weights.replace_extension(".yaml")), "recipe");
    for (const char* group : {"task", "model", "criterion"}) {
      for (const auto& [key, value] : *recipe.find(group)->get<Value::Map>()) {
        config.set(fmt::format("{}.{}", group, key), value);
      }
    }
    for (const auto& [key, value] : facts["overrides"].items()) {
      const char* group = key == "pad_audio"        ? "task"
                          : key.starts_with("pred") ? "criterion"
                                                    : "model";
      config.set(fmt::format("{}.{}", group, key), config::parse_yaml(value.dump(), key));
    }
    config.set("task.data", Value(fixture("fairseq/corpus").string()));
    config.set("common.fairseq_padding", Value(true));
    task = declare(catalog.tasks, config, "task")();
    model = declare(catalog.models, config, "model")({*task, {}, RandomKey(0), nullptr});
    model->parameters().begin_update(0);
  }

  at::Tensor tensor(const std::string& name) const { return tensors.at(name).as<at::Tensor>(); }

  nn::Masks masks() const {
    nn::Masks recorded;
    for (const at::Tensor& row : tensor("mask_indices").unbind()) {
      recorded.frames.push_back(to_vector(row.nonzero()));
    }
    return recorded;
  }

  Batch batch() const {
    const at::Tensor audio = tensor("source");
    Batch result{.ids = facts["train_ids"]};
    result.streams.emplace(kAudio, Padded{audio, std::vector(audio.size(0), audio.size(1))});
    return result;
  }

  void expect_fairseqs_loss(const Replay& replay, const Batch& batch) const {
    const auto criterion = declare(catalog.criteria, config, "criterion")(replay, *task);
    Tally tally(criterion->statistics(), at::kCPU);
    const at::Tensor loss = criterion->loss(Pass::over(batch, step), tally).sum;
    const report::Totals totals = tally.read(tally.sums());
    for (const auto& [key, value] : facts["criterion"].items()) {
      const double expected = value;
      EXPECT_NEAR(totals[key == "count" ? kSampleSize : key], expected, 1e-5 * expected) << key;
    }
    EXPECT_EQ(loss.item<double>(), totals["loss"]);
    if (!step.training) return;

    loss.backward();
    const Parameters& parameters = model->parameters();
    for (const Parameters::Entry& entry : parameters.entries()) {
      if (entry.name.ends_with("k_proj.bias")) continue;  // Its true gradient is zero.
      EXPECT_LT(relative_error(entry.of(parameters.gradients()), tensor("grad." + entry.name)),
                1e-4)
          << entry.name;
    }
  }

  const ordered_json facts = read_json("pretrain/" + GetParam() + ".json");
  const checkpoint::Node tensors =
      checkpoint::read(fixture("fairseq/pretrain/" + GetParam() + ".safetensors"));
  const Step step{.training = facts["training_mode"], .update = 30};
  const Catalog& catalog = app::builtin_catalog();
  Value config;
  std::unique_ptr<Task> task;
  std::unique_ptr<Model> model;
};

class Wav2Vec2 : public Recorded {};
class Hubert : public Recorded {};

const auto kNameOfCase = [](const auto& info) { return info.param; };
INSTANTIATE_TEST_SUITE_P(, Wav2Vec2,
                         ::testing::Values("wav2vec2_base_train", "wav2vec2_base_eval",
                                           "wav2vec2_large_train"),
                         kNameOfCase);
INSTANTIATE_TEST_SUITE_P(, Hubert, ::testing::Values("hubert_cropped", "hubert_padded"),
                         kNameOfCase);

TEST_P(Wav2Vec2, GivesFairseqsLogitsTermsAndGradients) {
  Replay replay(*model);
  ContrastiveModel::Choices choices{.masks = masks()};
  const at::Tensor negatives = tensor("negative_indices").view({-1, replay.negatives()});
  for (int64_t frame = 0; frame < negatives.size(0); ++frame) {
    choices.picks.push_back(frame);
    std::ranges::copy(to_vector(negatives[frame]), std::back_inserter(choices.picks));
  }
  if (step.training) {
    choices.gumbel_noise = tensor("gumbel_noise").unflatten(0, {negatives.size(0), -1});
  }
  replay.contrasted =
      replay.as<ContrastiveModel>().contrast(Pass::over(batch(), step), {choices}).front();

  const at::Tensor &ours = replay.contrasted.logits, theirs = tensor("logits").flatten(1).t();
  EXPECT_TRUE(ours.isinf().equal(theirs.isinf()));
  EXPECT_LT(largest_difference(ours.nan_to_num(), theirs.nan_to_num()), 2e-4);
  expect_fairseqs_loss(replay, batch());
}

TEST_P(Hubert, GivesFairseqsTermsAndGradients) {
  Batch labelled = batch();
  labelled.streams[std::string(kAudio)].lengths =
      to_vector(tensor("padding_mask").logical_not().sum(1));
  labelled.streams[unit_stream(0)] = {
      tensor("target"), to_vector(tensor("target").ne(text::Dictionary::kPad).sum(1))};
  Replay replay(*model);
  EXPECT_EQ(replay.as<UnitModel>().labelled_frames(labelled),
            to_vector(tensor("output_padding_mask").logical_not().sum(1)));
  replay.predicted =
      replay.as<UnitModel>().predict_units(Pass::over(labelled, step), {masks()}).front();
  expect_fairseqs_loss(replay, labelled);
}

TEST_P(Hubert, CollatesAsFairseqDoes) {
  config.set("task.random_crop", Value(false));
  const auto dataset =
      declare(catalog.tasks, config, "task")()->load("train", Task::Purpose::kTraining, *model);
  const Batch ours = dataset->collate(batch().ids, RandomKey(0), at::kCPU);
  EXPECT_EQ(ours.stream(kAudio).lengths, to_vector(tensor("padding_mask").logical_not().sum(1)));
  EXPECT_EQ(ours.stream(unit_stream(0)).values.sizes(), tensor("target").sizes());
  // The shortest utterance is whole wherever fairseq's crops fell.
  EXPECT_TRUE(ours.stream(kAudio).values[-1].equal(tensor("source")[-1]));
  EXPECT_TRUE(ours.stream(unit_stream(0)).values[-1].equal(tensor("target")[-1]));
}

TEST(PreTraining, FullSizeModelsHaveFairseqsKeysInItsOrder) {
  const ordered_json all = read_json("full_size_models.json");
  for (const char* name : {"wav2vec2_base", "wav2vec2_large", "hubert_base"}) {
    const ordered_json& expected = all[name];
    Value config;
    config.set("model", config::parse_yaml(expected["options"].dump(), name));
    const config::Reader reader(config, config::Reader::Unknown::kIgnore);
    const ModelShape shape{.encoder = {.architecture = Architecture::read(*config.find("model"))}};
    std::unique_ptr<Model> model;
    if (expected["model"] == "hubert") {
      const int64_t units = expected["shapes"]["label_embs_concat"][0];
      model = std::make_unique<UnitModel>(Runtime{}, shape, UnitOptions::declare(reader),
                                          std::vector{units});
    } else {
      model =
          std::make_unique<ContrastiveModel>(Runtime{}, shape, ContrastiveOptions::declare(reader));
    }
    ordered_json shapes;
    for (const auto& entry : model->parameters().entries()) shapes[entry.name] = entry.shape;
    EXPECT_EQ(shapes, expected["shapes"]) << name;
    EXPECT_EQ(model->parameters().count(), expected["parameters"]) << name;
  }
}

}  // namespace
}  // namespace fairtrain::wav2vec2
