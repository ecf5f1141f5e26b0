#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/core/batch.h"

/// Connectionist temporal classification on packed logits, [frames, symbols]. The blank is symbol
/// 0.
namespace fairtrain::ops {

/// The summed loss in nats, computed in fp32. A target that its frames cannot hold has an infinite
/// loss, or with `zero_infinity` no loss and no gradient.
at::Tensor ctc_loss(const Packed& logits, const Padded& targets, bool zero_infinity);

/// Each utterance's greedy decode. Waits for the device.
std::vector<std::vector<int64_t>> ctc_greedy(const Packed& logits);

}  // namespace fairtrain::ops
