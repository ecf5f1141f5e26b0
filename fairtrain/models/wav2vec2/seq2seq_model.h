#pragma once

#include <optional>

#include "fairtrain/core/catalog.h"
#include "fairtrain/models/wav2vec2/convert/pretrained.h"

namespace fairtrain::wav2vec2 {

/// Adds the model `wav2vec_seq2seq`: a wav2vec 2.0 or HuBERT encoder with a transformer decoder.
void register_seq2seq(Catalog& catalog);

/// Builds the model for inference. `source` must have a decoder. Throws UserError.
LoadedModel load_seq2seq(const Pretrained& source, Runtime runtime);

}  // namespace fairtrain::wav2vec2
