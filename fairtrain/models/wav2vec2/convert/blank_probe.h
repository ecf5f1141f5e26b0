#pragma once

#include <cstdint>
#include <span>

#include "fairtrain/models/wav2vec2/convert/pretrained.h"

namespace fairtrain::wav2vec2 {

/// Which of the `candidates` among the rows of `head` is the CTC blank. If there are several, the
/// model listens to two seconds of noise, in which a trained one hears little but blanks. The first
/// candidate stands unless another is clearly likelier. Logs the outcome.
int64_t find_blank(Pretrained encoder, const PretrainedHead& head,
                   std::span<const int64_t> candidates);

}  // namespace fairtrain::wav2vec2
