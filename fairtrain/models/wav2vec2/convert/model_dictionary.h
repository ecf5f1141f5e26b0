#pragma once

#include <filesystem>

#include "fairtrain/core/task.h"
#include "fairtrain/models/wav2vec2/convert/pretrained.h"

namespace fairtrain::wav2vec2 {

/// A fine-tuned model's own dictionaries. For an old checkpoint that has none, dict.ltr.txt and
/// add_dict.ltr.txt are looked for beside it and then in `data_folder`, and its output layers are
/// told their symbols. Throws UserError.
Dictionaries name_symbols(Pretrained& source, const std::filesystem::path& data_folder);

}  // namespace fairtrain::wav2vec2
