#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/core/kernels.h"
#include "fairtrain/decode/ctc/decoder.h"

/// Connectionist temporal classification on packed logits, [frames, symbols]. The blank is symbol
/// 0.
namespace fairtrain::ops {

/// The summed loss in nats, computed in fp32. A target that is too long for its frames has an
/// infinite loss, or with `zero_infinity` no loss and no gradient.
at::Tensor ctc_loss(const Packed& logits, const Padded& targets, bool zero_infinity,
                    Kernels kernels = {});

/// Whether the tuned loss supports transcripts of up to `longest_target` labels.
bool can_fuse_ctc(int64_t longest_target);

namespace fused {
/// ctc_loss(), from fp32 log probabilities. Unlike LibTorch's, it never waits for the device.
at::Tensor ctc_loss(const Packed& log_probabilities, const Padded& targets, bool zero_infinity);
}  // namespace fused

/// Each utterance's greedy decode. Waits for the device.
std::vector<std::vector<int64_t>> ctc_greedy(const Packed& logits);

/// The log-softmax of the logits, in fp32 on the host. Waits for the device.
Packed ctc_log_probabilities(const Packed& logits);

/// A view of the values that ctc_log_probabilities gave.
decode::Emissions emissions_of(const at::Tensor& log_probabilities);

/// Each utterance's words, from what ctc_log_probabilities gave. Uses LibTorch's thread count.
std::vector<std::vector<decode::Word>> ctc_decode(const Packed& log_probabilities,
                                                  const decode::Decoder& decoder);

}  // namespace fairtrain::ops
