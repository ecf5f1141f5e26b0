#pragma once

#include <filesystem>

#include "fairtrain/models/transformer/text_transformer.h"

namespace fairtrain::transformer {

/// Between a shape and transformers' config.json. Both throw UserError for a model that the other
/// side cannot express.

/// From a folder whose model_type is bart or roberta.
Shape shape_of_hugging_face(const std::filesystem::path& folder);

/// As roberta or bart; or for a plain transformer as fsmt or m2m_100, which are ports of fairseq's.
config::Value hugging_face_config(const Blueprint& blueprint);

}  // namespace fairtrain::transformer
