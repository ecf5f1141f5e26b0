#pragma once

#include <cstdint>

#include "fairtrain/core/optimizer.h"

namespace fairtrain::optim {

/// `inner`, with a further slot: the mean of the weights after every `period`-th update so far.
/// With a period of 0 it is `inner` alone.
OptimizerBuilder with_running_average(OptimizerBuilder inner, int64_t period);

}  // namespace fairtrain::optim
