#include <cmath>

#include "fairtrain/models/transformer/text_transformer.h"
#include "tests/models/transformer/from_flags.h"

namespace fairtrain::transformer {
namespace {

/// A folder with a dictionary of so many rows, in the places of every task.
void write_dictionaries(const testing::TempFolder& folder, int64_t rows) {
  std::string words;
  for (int64_t row = 0; row < rows; ++row) words += fmt::format("w{} 1\n", row);
  for (const char* name :
       {"dict.a.txt", "dict.b.txt", "dict.txt", "input0/dict.txt", "label/dict.txt"})
    folder.write(name, words);
}

/// The model that flags describe, with no memory for its weights.
std::unique_ptr<TextTransformer> without_weights(const std::string& flags,
                                                 int64_t dictionary_rows) {
  const testing::TempFolder folder;
  write_dictionaries(folder, dictionary_rows);
  const run::Recipe recipe = recipe_of(folder.path().string() + ' ' + flags);
  const std::unique_ptr<Task> task = recipe.task();
  const tasks::TextDemands demands = dynamic_cast<const tasks::TextTask&>(*task).demands();
  const int64_t symbols = tasks::source_dictionary(task->dictionaries()).size();
  Shape shape = declare_shape(config::Reader(recipe.config),
                              *find_architecture(to_text(*recipe.config.find("model._name"))));
  shape.encoder.max_positions = demands.format.max_source_positions;
  shape.decoder.max_positions = demands.format.max_target_positions;
  return TextTransformer::make({shape, symbols, symbols, demands.format, demands.head}, Runtime());
}

TEST(FullSizeModels, HaveFairseqsTensorsInItsOrder) {
  auto models = testing::recorded_text("full_size_models");
  for (const auto& entry : models["other_parameter_counts"].items()) {
    EXPECT_EQ(without_weights(entry.key(), entry.value()["dictionary_rows"])->parameters().count(),
              entry.value()["parameters"])
        << entry.key();
  }
  models.erase("other_parameter_counts");
  for (const auto& expected : models) {
    const auto model = without_weights(expected["options"], expected["dictionary_rows"]);
    nlohmann::ordered_json shapes, tied, buffers;
    for (const Parameters::Entry& entry : model->parameters().entries()) {
      shapes[entry.name] = entry.shape;
      if (!entry.tied_to.empty()) tied[entry.name] = entry.tied_to;
      if (entry.kind == Parameters::Kind::kBuffer) buffers.push_back(entry.name);
    }
    EXPECT_EQ(model->parameters().count(), expected["parameters"]);
    EXPECT_EQ(shapes, expected["shapes"]);
    EXPECT_EQ(tied, expected["tied"]);
    EXPECT_EQ(buffers, expected["buffers"]);
  }
}

TEST(Architectures, HaveFairseqsValuesAndTakeAllItsOptions) {
  const auto recorded = testing::recorded_text("defaults")["architectures"];
  EXPECT_EQ(architectures().size(), recorded.size());
  for (const auto& entry : recorded.items()) {
    auto expected = entry.value().contains("like")
                        ? recorded[entry.value()["like"].get<std::string>()]
                        : entry.value();
    expected.update(entry.value());
    const config::Value ours =
        options_of(declare_shape(config::Reader::describing(), *find_architecture(entry.key())));
    int64_t compared = 0;
    for (const auto& [key, value] : *ours.get<config::Value::Map>()) {
      if (!expected.contains(key) || key.starts_with("max_")) continue;
      EXPECT_EQ(nlohmann::ordered_json::parse(to_json(value)), expected[key])
          << entry.key() << ' ' << key;
      ++compared;
    }
    EXPECT_GT(compared, 12);

    std::string flags = fmt::format("data --arch {} {}", entry.key(),
                                    entry.key().starts_with("roberta") ? "--task masked_lm" : "");
    expected.erase("like");
    for (const auto& option : expected.items())
      flags += fmt::format(" model.{}={}", option.key(), option.value().dump());
    EXPECT_THAT(recipe_of(flags).notices, ::testing::IsEmpty());
  }
}

TEST(FreshWeights, AreDrawnAsFairseqs) {
  const testing::TempFolder folder;
  write_dictionaries(folder, 1000);
  const auto recorded = testing::recorded_text("initialisation");
  for (const auto& entry : recorded.items()) {
    const FromFlags run(folder.path().string() + ' ' + entry.key());
    const Parameters& parameters = run.model->parameters();
    for (const auto& weight : entry.value().items()) {
      SCOPED_TRACE(weight.key());
      ASSERT_NE(parameters.find(weight.key()), nullptr);
      const at::Tensor values = parameters.value(*parameters.find(weight.key()));
      const double deviation = weight.value()[0], largest = weight.value()[1];
      // Both are single draws, and the recorded ones are rounded to three digits.
      const double noise = 4 / std::sqrt(values.numel()) + 0.01;
      EXPECT_NEAR(values.std().item<double>(), deviation, noise * deviation);
      // This tells a uniform draw, whose largest is 1.7 deviations, from a normal one.
      EXPECT_NEAR(values.abs().max().item<double>(), largest, 0.3 * largest);
      if (values.dim() == 2) {
        EXPECT_EQ(!values[1].any().item<bool>(), weight.value()[2] == 1);
      }
    }
  }
}

}  // namespace

}  // namespace fairtrain::transformer
