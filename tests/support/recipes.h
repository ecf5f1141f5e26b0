#pragma once

#include <string>
#include <vector>

#include "fairtrain/app/catalog.h"
#include "fairtrain/app/train_arguments.h"
#include "fairtrain/run/recipe.h"

namespace fairtrain::testing {

/// The recipe that fairtrain-train makes of these arguments.
inline run::Recipe recipe_of_arguments(std::vector<std::string> words) {
  words.insert(words.begin(), "fairtrain-train");
  const Catalog& catalog = app::builtin_catalog();
  static const config::Declarations declarations =
      run::declarations_of(catalog, [](const config::Reader&) {});
  const auto arguments = app::TrainArguments::parse(words, declarations);
  return run::Recipe::read(config::compose_jobs(arguments->request, false).jobs.front(), "",
                           catalog);
}

}  // namespace fairtrain::testing
