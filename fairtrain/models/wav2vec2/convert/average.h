#pragma once

#include <filesystem>
#include <vector>

#include "fairtrain/checkpoint/node.h"

namespace fairtrain::wav2vec2 {

/// A checkpoint whose weights are the mean of the models', with what is needed to run it and no
/// state of a run. Models are read one at a time. Throws UserError, naming what differs, unless all
/// have one architecture, input and dictionary.
checkpoint::Node average_models(const std::vector<std::filesystem::path>& paths);

}  // namespace fairtrain::wav2vec2
