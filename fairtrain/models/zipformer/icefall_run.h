#pragma once

#include <filesystem>
#include <optional>

#include "fairtrain/checkpoint/model_files.h"
#include "fairtrain/checkpoint/running_average.h"

namespace fairtrain::zipformer {

/// The state of a run in icefall's checkpoints. Every function may throw UserError.

/// A state dict's tensors, without the prefix that very old files have.
checkpoint::Node::Dict tensors_of(const checkpoint::Node& state_dict);

/// The run in fairtrain's layout. A file that has only weights gives a run that has not begun.
checkpoint::Node translate_icefall_run(const checkpoint::Node& content,
                                       const std::filesystem::path& file);

checkpoint::RunningAverage icefall_running_average(const checkpoint::ModelFiles& files);

}  // namespace fairtrain::zipformer
