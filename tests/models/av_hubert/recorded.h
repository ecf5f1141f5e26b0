#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "fairtrain/app/catalog.h"
#include "fairtrain/base/files.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/run/recipe.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

/// What the original program has recorded. That folder's README has the tolerances.
namespace fairtrain::av_hubert {

inline std::filesystem::path recorded(const std::string& name) {
  return testing::av_hubert_folder() / name;
}

inline nlohmann::ordered_json recorded_facts(const std::string& name) {
  return nlohmann::ordered_json::parse(read_file(recorded(name + ".json")));
}

inline NamedTensors recorded_tensors(const std::string& name) {
  NamedTensors tensors;
  const checkpoint::Node content = checkpoint::read(recorded(name + ".safetensors"));
  for (const auto& [key, value] : content.as<checkpoint::Node::Dict>())
    tensors[key] = value.as<at::Tensor>();
  return tensors;
}

template <class Base = ::testing::Test>
class NeedsRecordings : public Base {
 protected:
  void SetUp() override {
    if (!std::filesystem::is_directory(testing::av_hubert_folder()))
      GTEST_SKIP() << "there are no recordings in " << testing::av_hubert_folder();
  }
};

inline run::Recipe read_recipe(const std::filesystem::path& folder, const std::string& name,
                               const std::vector<std::string>& overrides) {
  return run::Recipe::read(config::compose_jobs({folder, name, overrides}, false).jobs.front(),
                           name, app::builtin_catalog());
}

/// A recorded checkpoint with the task of its own config, and no dropout.
struct RecordedRun {
  RecordedRun(const std::string& name, std::vector<std::string> overrides) {
    const std::string corpus = recorded("corpus");
    overrides.insert(overrides.end(),
                     {"task.data=" + corpus, "task.label_dir=" + corpus, "task.image_aug=false"});
    if (name == "seq2seq")
      overrides.insert(overrides.end(), {"task.tokenizer_bpe_model=" + corpus + "/pieces.model",
                                         "model.decoder_activation_dropout=0"});
    for (const std::string key :
         {"dropout", "attention_dropout", "activation_dropout", "dropout_input",
          name == "pretrained" ? "encoder_layerdrop" : "freeze_finetune_updates"}) {
      overrides.push_back("model." + key + "=0");
    }
    recipe = read_recipe(recorded("checkpoints"), name, overrides);
    task = recipe.task();
    const std::filesystem::path file = recorded("checkpoints/" + name + ".pt");
    const StartingPoint start{file, checkpoint::read(file), /*continues=*/false};
    model = recipe.model({*task, Runtime(), RandomKey(1), &start});
  }

  std::unique_ptr<Dataset> load(const std::string& subset) const {
    return task->load(subset, Task::Purpose::kTraining, *model);
  }

  run::Recipe recipe;
  std::unique_ptr<Task> task;
  std::unique_ptr<Model> model;
};

}  // namespace fairtrain::av_hubert
