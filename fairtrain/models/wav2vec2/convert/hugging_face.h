#pragma once

#include "fairtrain/models/wav2vec2/convert/pretrained.h"

namespace fairtrain::wav2vec2 {

/// Reads a speech encoder that transformers saved: bare, or with the head for
/// pre-training, CTC or classification. `post_extract_proj` is always among the weights, even where
/// fairseq would have none, and `mask_emb` may be absent. Throws UserError.
Pretrained read_hugging_face(const checkpoint::ModelFiles& files);

}  // namespace fairtrain::wav2vec2
