#include "fairtrain/distributed/backend/libtorch.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/zeros.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <c10/util/Logging.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <torch/version.h>

#include "fairtrain/base/error.h"

namespace fairtrain::distributed {

std::string libtorch_version() { return TORCH_VERSION; }

int libtorch_cuda_version() {
  const auto& hooks = at::detail::getCUDAHooks();
  return hooks.hasCUDART() ? static_cast<int>(hooks.versionCUDART()) : 0;
}

std::string libtorch_architectures() {
  if (libtorch_cuda_version() == 0) return "";
  std::string config;
  try {
    config = at::detail::getCUDAHooks().showConfig();
  } catch (const c10::Error&) {
    // It asks the CUDA runtime too, which refuses a driver that is too old.
    return "";
  }
  const size_t start = config.find("-gencode");
  return start == std::string::npos ? "" : config.substr(start, config.find('\n', start) - start);
}

std::string nccl_version() {
  const auto get_version = reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "ncclGetVersion"));
  int version = 0;
  if (get_version == nullptr || get_version(&version) != 0) return "";
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

void quiet_libtorch() {
  constexpr int kFatalOnly = 3;
  if (std::getenv("TORCH_CPP_LOG_LEVEL") != nullptr) {
    c10::initLogging();
  } else {
    FLAGS_caffe2_log_level = kFatalOnly;
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR <= 10
    // The Gloo of LibTorch 2.10 prints a greeting to std::cout from every rank. Our own output goes
    // through stdio.
    std::cout.setstate(std::ios::failbit);
#endif
  }
}

void limit_threads(int most) {
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return;
  at::set_num_threads(std::min(most, at::get_num_threads()));
}

void select_gpu(int index) {
  const at::Device device(at::kCUDA, static_cast<at::DeviceIndex>(index));
  try {
    c10::impl::VirtualGuardImpl(device.type()).setDevice(device);
    at::globalContext().lazyInitDevice(device.type());
    // The first tensor is what needs room on the card, and a kernel for it.
    at::zeros({1}, at::TensorOptions(device)).cpu();
  } catch (const c10::Error& error) {
    const std::string_view message = error.what_without_backtrace();
    throw RunError({.what = fmt::format("{}{}: {}", kUnusableGpu, index,
                                        message.substr(0, message.find('\n'))),
                    .fix = std::string(kUnusableGpuFix)});
  }
}

}  // namespace fairtrain::distributed
