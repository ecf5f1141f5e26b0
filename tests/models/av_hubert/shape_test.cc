#include "fairtrain/models/av_hubert/model.h"
#include "tests/models/av_hubert/recorded.h"

namespace fairtrain::av_hubert {
namespace {

/// The model of our recipes, with the published numbers of units and of pieces, and no weights yet.
std::unique_ptr<Model> full_size_model(Kind kind, const std::string& size) {
  const std::filesystem::path recipes = testing::source_path("configs/av_hubert");
  const config::Value pre_training =
      read_recipe(recipes / "pretrain", size + "_lrs3_iter5", {"task.data=d"}).config;
  const config::Value fine_tuning =
      read_recipe(recipes / "finetune", size + "_lrs3_30h",
                  {"task.data=d", "task.tokenizer_bpe_model=m", "model.w2v_path=w"})
          .config;
  const bool pre = kind == Kind::kPreTraining;
  Blueprint blueprint{
      .options = ModelOptions::declare(config::Reader(pre ? pre_training : fine_tuning), kind),
      .architecture = read_stored_group<Architecture>(*pre_training.find("model")),
      .pre_training_group = *pre_training.find("model"),
      .symbols = {pre ? 2004 : 1000}};
  blueprint.architecture.audio_width = 104;
  if (!pre) blueprint.carried_embeddings = {2004, 256};
  return AvModel::make(blueprint, {});
}

using FullSize = NeedsRecordings<>;

TEST_F(FullSize, OurRecipesHaveThePublishedTensorsInTheirOrder) {
  const auto published = recorded_facts("full_size_models");
  for (const Kind kind : {Kind::kPreTraining, Kind::kSeq2Seq}) {
    for (const std::string size : {"base", "large"}) {
      const std::unique_ptr<const Model> model = full_size_model(kind, size);
      nlohmann::ordered_json shapes;
      int64_t count = 0;
      for (const Parameters::Entry& entry : model->parameters().entries()) {
        shapes[entry.name] = entry.shape;
        count += entry.extent.size();
      }
      const auto& theirs = published[name_of(kind) + "_" + size];
      EXPECT_EQ(shapes.dump(1), theirs["keys"].dump(1));
      EXPECT_EQ(count, theirs["parameters"].get<int64_t>());
    }
  }
}

TEST_F(FullSize, EveryOptionOfTheOriginalIsAcceptedAndHasItsDefault) {
  const auto defaults = recorded_facts("defaults");
  const testing::TempFolder folder;
  for (const Kind kind : kKinds) {
    const bool pre = kind == Kind::kPreTraining;
    nlohmann::ordered_json needed = {{"task",
                                      {{"_name", "av_hubert_pretraining"},
                                       {"data", "d"},
                                       {"label_rate", pre ? 25 : -1},
                                       {"fine_tuning", !pre},
                                       {"single_target", !pre}}},
                                     {"model", {{"_name", name_of(kind)}}},
                                     {"dataset", {{"max_tokens", 1}}}};
    nlohmann::ordered_json spelled = needed;
    for (const auto& [group, name] :
         {std::pair<std::string, std::string>{"task", "av_hubert_pretraining"},
          {"model", name_of(kind)}}) {
      for (const auto& [key, option] : defaults[fmt::format("{}.{}", group, name)].items()) {
        // Ours is the video's rate, which the original's default of 16000 stands for.
        if (option.contains("default") && !needed[group].contains(key) && key != "sample_rate")
          spelled[group][key] = option["default"];
      }
    }
    folder.write("needed.yaml", needed.dump());
    folder.write("spelled.yaml", spelled.dump());
    EXPECT_EQ(read_recipe(folder.path(), "spelled", {}).digest,
              read_recipe(folder.path(), "needed", {}).digest)
        << name_of(kind);
  }
}

}  // namespace
}  // namespace fairtrain::av_hubert
