#include "fairtrain/distributed/launch/gpus.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <dlfcn.h>
#include <fmt/ranges.h>

#include "fairtrain/base/child.h"
#include "fairtrain/distributed/backend/libtorch.h"
#include "fairtrain/distributed/join/record.h"
#include "fairtrain/distributed/launch/machine.h"

namespace fairtrain::distributed {
namespace {

/// Without persistence mode, the driver takes some seconds to wake each card.
constexpr Seconds kDriverPatience{120};

/// The driver's API, loaded at run time since most machines that build or test have none.
class Driver {
 public:
  static constexpr int kStubLibrary = 34;
  static constexpr int kNoDevice = 100;
  static constexpr int kNotFound = 500;
  static constexpr int kCapabilityMajor = 75;
  static constexpr int kCapabilityMinor = 76;

  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    void* function = library_ != nullptr ? dlsym(library_, name) : nullptr;
    if (function == nullptr) return kNotFound;
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

 private:
  void* library_ = dlopen("libcuda.so.1", RTLD_LAZY);
};

Gpu describe_card(const Driver& driver, int index) {
  int device = 0;
  int major = 0;
  int minor = 0;
  size_t memory = 0;
  std::array<char, 256> name{};
  std::array<unsigned char, 16> uuid{};
  driver.call("cuDeviceGet", &device, index);
  driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
  driver.call("cuDeviceGetAttribute", &major, Driver::kCapabilityMajor, device);
  driver.call("cuDeviceGetAttribute", &minor, Driver::kCapabilityMinor, device);
  driver.call("cuDeviceTotalMem_v2", &memory, device);
  // Only the second version tells the MIG slices of one card apart.
  const bool identified = driver.call("cuDeviceGetUuid_v2", uuid.data(), device) == 0 ||
                          driver.call("cuDeviceGetUuid", uuid.data(), device) == 0;
  return {.index = index,
          .name = name.data(),
          .uuid = identified ? fmt::format("{:02x}", fmt::join(uuid, "")) : "",
          .capability = major * 10 + minor,
          .memory_bytes = memory};
}

Gpus ask_driver() {
  const Driver driver;
  Gpus gpus;
  driver.call("cuDriverGetVersion", &gpus.cuda.driver_version);
  const int status = driver.call("cuInit", 0U);
  if (status == 0) {
    int count = 0;
    driver.call("cuDeviceGetCount", &count);
    for (int index = 0; index < count; ++index) gpus.cards.push_back(describe_card(driver, index));
    gpus.cuda.libtorch_architectures = libtorch_architectures();
  } else if (status != Driver::kNotFound && status != Driver::kNoDevice &&
             status != Driver::kStubLibrary) {
    const char* text = nullptr;
    driver.call("cuGetErrorString", status, &text);
    gpus.cuda.driver_failure = fmt::format("{} (error {})", text ? text : "cuInit failed", status);
  }
  return gpus;
}

/// The numbers after each `prefix`.
std::vector<int> numbers_after(std::string_view prefix, std::string_view text) {
  std::vector<int> numbers;
  for (size_t at = text.find(prefix); at != std::string_view::npos; at = text.find(prefix, at)) {
    at += prefix.size();
    int number = 0;
    std::from_chars(text.data() + at, text.data() + text.size(), number);
    numbers.push_back(number);
  }
  return numbers;
}

std::string capability_text(int capability) {
  return fmt::format("{}.{}", capability / 10, capability % 10);
}

/// Why LibTorch has no kernels for a card; nothing if it has them.
std::optional<std::string> lack_of_kernels(int capability, const CudaSupport& cuda) {
  const std::vector<int> machine_code = numbers_after("code=sm_", cuda.libtorch_architectures);
  const std::vector<int> ptx = numbers_after("code=compute_", cuda.libtorch_architectures);

  // Machine code serves later cards of its own generation, and PTX serves every later card.
  const auto not_later = [&](int code) { return code <= capability; };
  const auto serves = [&](int code) { return not_later(code) && code / 10 == capability / 10; };
  if (std::ranges::any_of(machine_code, serves) || std::ranges::any_of(ptx, not_later)) {
    return std::nullopt;
  }

  // Where LibTorch does not tell, what its CUDA can compile for at all is still known.
  const int oldest = !machine_code.empty()            ? std::ranges::min(machine_code)
                     : cuda.libtorch_version >= 13000 ? 75
                                                      : 0;
  if (capability < oldest) {
    return fmt::format("too old for this LibTorch, which needs compute capability {} or later",
                       capability_text(oldest));
  }
  if (machine_code.empty()) return std::nullopt;
  return "too new for this LibTorch, which has no kernels for it";
}

/// Names the official build that has kernels for `gpu` and runs on the widest range of drivers.
std::string advise_build(const Gpu& gpu, const CudaSupport& cuda) {
  if (gpu.capability < 50) return "no current LibTorch runs on this card; set common.cpu=true";
  const std::string_view build = gpu.capability < 100 ? "cu126" : "cu128";
  return fmt::format(
      "{}build fairtrain against a {} LibTorch: pip install --target DIR torch==2.11.0 "
      "--index-url https://download.pytorch.org/whl/{}, then make LIBTORCH=DIR/torch",
      cuda.driver_version < 12000 ? "update the driver to release 525 or later, and " : "", build,
      build);
}

}  // namespace

std::optional<Problem> first_gpu_problem() {
  if (libtorch_cuda_version() == 0) return std::nullopt;
  Gpus gpus = ask_driver();
  gpus.cuda.libtorch_version = libtorch_cuda_version();
  if (gpus.cards.empty()) return driver_problem(gpus.cuda);
  return incompatibility(gpus.cards.front(), gpus.cuda);
}

Gpus find_gpus() {
  Child probe([](const Channel& parent) {
    const Gpus found = ask_driver();
    parent.send(record::encode(found.cuda));
    parent.send(record::encode(found.cards) + " ");
    return 0;
  });
  wait_until(kDriverPatience, [&] { return probe.exit().has_value(); });
  const auto cuda = probe.channel().receive(Seconds(0));
  const auto cards = probe.channel().receive(Seconds(0));

  Gpus gpus;
  if (cuda && cards) {
    gpus = {record::decode<CudaSupport>(*cuda).value(), record::decode_all<Gpu>(*cards)};
  } else if (probe.exit()) {
    gpus.cuda.driver_failure = "the process that asked it " + probe.exit()->describe();
  } else {
    gpus.cuda.driver_failure = fmt::format("no answer in {:g} s", kDriverPatience.count());
  }
  gpus.cuda.libtorch_version = libtorch_cuda_version();
  return gpus;
}

Gpu describe_gpu(int index) { return describe_card(Driver(), index); }

std::string cuda_version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::optional<Problem> driver_problem(const CudaSupport& cuda) {
  if (cuda.driver_failure.empty() || cuda.libtorch_version == 0) return std::nullopt;
  return Problem{.what = "the NVIDIA driver does not work: " + cuda.driver_failure,
                 .where = host_name(),
                 .fix = "see what nvidia-smi says; a driver that was updated needs a reboot"};
}

std::optional<Problem> incompatibility(const Gpu& gpu, const CudaSupport& cuda) {
  const std::string card = fmt::format("GPU {}, {}, compute capability {}", gpu.index, gpu.name,
                                       capability_text(gpu.capability));

  if (const auto misfit = lack_of_kernels(gpu.capability, cuda)) {
    return Problem{.what = fmt::format("the {} is {}", gpu.name, *misfit),
                   .where = card,
                   .fix = advise_build(gpu, cuda)};
  }

  // Within one major version of CUDA, any driver will do.
  if (cuda.driver_version / 1000 < cuda.libtorch_version / 1000) {
    return Problem{
        .what = fmt::format("the NVIDIA driver is too old for this LibTorch: it supports CUDA {}, "
                            "and LibTorch was built for CUDA {}",
                            cuda_version_text(cuda.driver_version),
                            cuda_version_text(cuda.libtorch_version)),
        .where = card,
        .fix = fmt::format("install a driver for CUDA {}; or {}", cuda.libtorch_version / 1000,
                           advise_build(gpu, cuda))};
  }
  return std::nullopt;
}

}  // namespace fairtrain::distributed
