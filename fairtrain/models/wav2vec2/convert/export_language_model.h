#pragma once

#include <filesystem>
#include <string>

#include "fairtrain/core/family.h"

namespace fairtrain::wav2vec2 {

/// Adds the files of transformers' Wav2Vec2ProcessorWithLM to an exported folder. Returns the
/// language model's path within it. Throws UserError.
std::string add_language_model(const decode::SearchOptions& search,
                               const std::filesystem::path& folder);

}  // namespace fairtrain::wav2vec2
