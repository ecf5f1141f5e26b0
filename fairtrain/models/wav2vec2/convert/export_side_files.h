/// What lies beside the weights in a Hugging Face folder. Everything here throws UserError or
/// RunError.
#pragma once

#include <filesystem>

#include "fairtrain/models/wav2vec2/convert/pretrained.h"

namespace fairtrain::wav2vec2 {

/// One entry a line, since people edit these files.
void write_json(const std::filesystem::path& file, const checkpoint::Node::Dict& object);
/// The content of vocab.json for an output layer that names its symbols.
checkpoint::Node::Dict hugging_face_vocabulary(const Pretrained& model, const PretrainedHead& head);
/// The feature extractor's settings, and for a model with an output layer the tokenizer.
void write_processor(const Pretrained& model, const std::filesystem::path& folder);

}  // namespace fairtrain::wav2vec2
