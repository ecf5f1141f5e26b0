/// w2v-BERT's input: 80 Kaldi filter banks every 10 ms, normalised over the utterance, in pairs.
#pragma once

#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/models/wav2vec2/nn/conv_stack.h"

namespace fairtrain::wav2vec2 {

/// The convolutions that would give as many frames, and as wide.
ConvStack filter_bank_frames();

/// The first `frames[i]` frames of each row of 16 kHz audio, end to end in fp32.
at::Tensor paired_filter_banks(const Padded& audio, const std::vector<int64_t>& frames);

}  // namespace fairtrain::wav2vec2
