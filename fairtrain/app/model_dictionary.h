#pragma once

#include <filesystem>

#include "fairtrain/models/wav2vec2/pretrained.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::app {

/// A fine-tuned model's symbols. For an old checkpoint that has none, dict.ltr.txt is looked for
/// beside it and then in `data_folder`, which may be empty. Throws UserError.
text::Dictionary dictionary_of(const models::Pretrained& source,
                               const std::filesystem::path& data_folder);

}  // namespace fairtrain::app
