#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::app {

/// The Family of a plug-in that has none of its own. It loads a checkpoint of one of `models` as a
/// resumed run would, from the stored options and dictionaries.
std::shared_ptr<const Family> make_rebuilt_family(std::string name,
                                                  std::vector<Component<ModelBuilder>> models);

}  // namespace fairtrain::app
