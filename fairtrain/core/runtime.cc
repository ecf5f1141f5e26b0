#include "fairtrain/core/runtime.h"

#include <mutex>

#include <ATen/Context.h>

namespace fairtrain {

void seed_device(at::Device device, RandomKey key) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(key.bits());
}

void configure_libtorch() {
  // cuDNN's attention plans every new shape, which costs some hundred times the call itself.
  at::globalContext().setSDPUseCuDNN(false);
}

}  // namespace fairtrain
