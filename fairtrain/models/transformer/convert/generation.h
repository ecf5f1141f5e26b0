#pragma once

#include "fairtrain/capabilities/text_model.h"

namespace fairtrain::transformer {

/// How transformers generates with a model, as its generation_config.json says.
inline constexpr const char* kGenerationFile = "generation_config.json";

/// Makes `format` read and generate as transformers would, given a generation_config.json's
/// content.
void apply_generation_config(const config::Value& settings, TextFormat& format);

/// The content of a model's generation_config.json.
config::Value generation_config_of(const TextFormat& format);

}  // namespace fairtrain::transformer
