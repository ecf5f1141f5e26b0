#pragma once

#include <string>
#include <vector>

#include "fairtrain/config/hydra/override.h"
#include "fairtrain/config/hydra/search_path.h"
#include "fairtrain/config/value.h"

/// Which files make up a config, in what order, and where the content of each goes.
namespace fairtrain::config {

struct Layer {
  /// Owned by the SearchPath.
  const Value* content;
  /// The dotted path under which it is merged. Empty for the top.
  std::string package;
};

struct Selection {
  /// The layers in merge order: later ones override earlier ones.
  std::vector<Layer> layers;
  /// A map from each group to the option chosen for it.
  Value choices;
};

/// Whether `change` is about a config group, as `model=large` may be, instead of about a value.
bool is_group_override(const Override& change, const SearchPath& files);

/// What happens to an entry such as `model: ???` that no override settles.
enum class Unchosen { kRefuse, kSkip };

/// Expands the defaults list of the config `primary`, and those of the files it names, under the
/// group overrides among `overrides`. Throws UserError.
Selection select_layers(SearchPath& files, const std::string& primary,
                        const std::vector<Override>& overrides, Unchosen unchosen);

}  // namespace fairtrain::config
