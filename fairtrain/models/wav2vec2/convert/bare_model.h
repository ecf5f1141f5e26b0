#pragma once

#include "fairtrain/checkpoint/average.h"
#include "fairtrain/models/wav2vec2/convert/pretrained.h"

namespace fairtrain::wav2vec2 {

/// The model as a fairtrain checkpoint would hold it, whichever program wrote it.
checkpoint::BareModel to_bare_model(const Pretrained& model);

}  // namespace fairtrain::wav2vec2
