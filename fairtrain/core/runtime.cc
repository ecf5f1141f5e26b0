#include "fairtrain/core/runtime.h"

#include <mutex>

#include <ATen/Context.h>
#include <malloc.h>

namespace fairtrain {

void seed_device(at::Device device, RandomKey key) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(key.bits());
}

void configure_libtorch() {
  // cuDNN's attention plans every new shape, which costs some hundred times the call itself.
  at::globalContext().setSDPUseCuDNN(false);
  // By default malloc hands a pass's tensors back to the kernel, which must then clear each page
  // again for the next pass. That is a fifth of a small model's time on a CPU.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 512 << 20);
}

}  // namespace fairtrain
