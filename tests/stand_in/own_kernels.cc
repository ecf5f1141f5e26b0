// fairtrain's own kernels on the stand-in device. Host threads run them, and the journal learns of
// each launch as a profiler does.

#include <ATen/record_function.h>

#include "fairtrain/kernels/launch.h"
#include "tests/stand_in/backend.h"

namespace fairtrain::stand_in {
namespace {

std::unique_ptr<at::ObserverContext> record_own_kernel(const at::RecordFunction& call) {
  if (!std::string_view(call.name()).starts_with("fairtrain::")) return nullptr;
  // A kernel does not say which tensors are its outputs. Those that are still unwritten must be.
  Tensors read, written;
  for (const c10::IValue& input : call.inputs()) {
    if (!input.isTensor() || input.toTensor().device() != kDevice) return nullptr;
    const at::Tensor& tensor = input.toTensor();
    (allocation_of(tensor).origin == Origin::kUnwritten ? written : read).push_back(tensor);
  }
  record_launch(call.name(), read, written);
  return nullptr;
}

}  // namespace

void register_own_kernels() {
  at::addGlobalCallback(at::RecordFunctionCallback(record_own_kernel)
                            .needsInputs(true)
                            .scopes({at::RecordScope::FUNCTION}));
  kernels::set_private_device_launcher([](const std::function<void()>& run) {
    if (arithmetic() == Arithmetic::kComputed) run();
  });
}

}  // namespace fairtrain::stand_in
