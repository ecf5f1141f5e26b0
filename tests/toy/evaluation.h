#pragma once

#include "fairtrain/core/evaluation.h"
#include "fairtrain/text/dictionary.h"
#include "tests/toy/model.h"

namespace fairtrain::toy {

/// Decodes greedily, and logs the share of right symbols as `accuracy`.
Evaluation greedy_accuracy(const Reverser& model, const text::Dictionary& dictionary);

}  // namespace fairtrain::toy
