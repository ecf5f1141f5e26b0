#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "fairtrain/checkpoint/model_files.h"

/// The README.md of an exported folder, in the form that the Hugging Face Hub shows.
namespace fairtrain::app {

inline constexpr const char* kModelCard = "README.md";

/// Describes the model that was exported from `source` into `folder`, with its scores and its
/// recipe. Paths are cut to their last part, since a card is made to be published. `decoding_flags`
/// are those with which fairtrain's programs use the folder's language model; may be empty.
void write_model_card(const checkpoint::ModelFiles& source, const std::filesystem::path& folder,
                      const std::string& decoding_flags);

/// Whether `file` is a card of ours that nobody has edited.
bool is_unedited_card(const std::filesystem::path& file);

}  // namespace fairtrain::app
