#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fairtrain/text/fields.h"
#include "tests/support/recipes.h"
#include "tests/support/text_reference.h"

namespace fairtrain::transformer {

/// The recipe of fairseq-train's flags, in which a path that begins with corpus/ is the
/// reference's.
inline run::Recipe recipe_of(const std::string& flags) {
  std::vector<std::string> words;
  for (const std::string_view word : text::split_fields(flags)) {
    words.push_back(word.starts_with("corpus/") ? (testing::fixture("text") / word).string()
                                                : std::string(word));
  }
  const auto has = [&](const char* flag) { return flags.find(flag) != std::string::npos; };
  if (!has("--max-tokens") && !has("--batch-size")) words.emplace_back("--batch-size=1");
  if (has("--task masked_lm") && !has("--criterion")) words.emplace_back("--criterion=masked_lm");
  return testing::recipe_of_arguments(words);
}

/// A task with a fresh model, as a run builds them.
struct FromFlags {
  explicit FromFlags(const std::string& flags)
      : recipe(recipe_of(flags)),
        task(recipe.task()),
        model(recipe.model({*task, Runtime(), RandomKey(1), nullptr})) {}

  run::Recipe recipe;
  std::unique_ptr<Task> task;
  std::unique_ptr<Model> model;
};

}  // namespace fairtrain::transformer
