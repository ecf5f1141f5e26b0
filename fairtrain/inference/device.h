#pragma once

#include <c10/core/Device.h>

#include "fairtrain/core/runtime.h"

namespace fairtrain::inference {

/// For a program that runs a model on one device: the first GPU, or else the CPU. A GPU that this
/// LibTorch cannot use gets a notice with the remedy.
c10::Device choose_device(bool force_cpu);

/// That device, in fp32; or with `half` in fp16 on a GPU and bf16 on a CPU.
Runtime choose_runtime(bool force_cpu, bool half);
/// The help of the flags that the programs share.
inline constexpr const char* kModelHelp =
    "A fairtrain or fairseq checkpoint, a run's folder, a Hugging Face folder, or hf://ORG/NAME.";
inline constexpr const char* kCpuHelp = "Use the CPU even if there is a GPU.";
inline constexpr const char* kHalfHelp = "Compute in 16 bits: fp16 on a GPU, and bf16 on a CPU.";

}  // namespace fairtrain::inference
