#include "fairtrain/inference/device.h"

#include <ATen/Context.h>

#include "fairtrain/base/log.h"
#include "fairtrain/distributed/launch/gpus.h"

namespace fairtrain::inference {

c10::Device choose_device(bool force_cpu) {
  if (force_cpu) return at::kCPU;
  if (const std::optional<Problem> problem = distributed::first_gpu_problem()) {
    log::notice("using the CPU, because {}. To use the GPU, {}", problem->what, problem->fix);
    return at::kCPU;
  }
  return at::hasCUDA() ? c10::Device(at::kCUDA, 0) : at::kCPU;
}

Runtime choose_runtime(bool force_cpu, bool half) {
  const c10::Device device = choose_device(force_cpu);
  return {device, !half ? at::kFloat : device.is_cpu() ? at::kBFloat16 : at::kHalf};
}

}  // namespace fairtrain::inference
