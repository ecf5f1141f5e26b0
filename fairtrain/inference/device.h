#pragma once

#include <c10/core/Device.h>

namespace fairtrain::inference {

/// For a program that runs a model on one device: the first GPU, or else the CPU. A GPU that this
/// LibTorch cannot use gets a notice with the remedy.
c10::Device choose_device(bool force_cpu);

}  // namespace fairtrain::inference
