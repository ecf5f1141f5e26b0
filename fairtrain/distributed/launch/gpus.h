#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "fairtrain/base/error.h"

namespace fairtrain::distributed {

struct Gpu {
  int index = 0;
  std::string name;
  std::string uuid;
  /// 86 for compute capability 8.6.
  int capability = 0;
  uint64_t memory_bytes = 0;

  static auto fields(auto& self) {
    return std::tie(self.index, self.name, self.uuid, self.capability, self.memory_bytes);
  }
};

/// What the driver and LibTorch can do. Versions are CUDA's numbers, such as 12060, or 0 for none.
struct CudaSupport {
  int driver_version = 0;
  /// Why an installed driver does not work.
  std::string driver_failure;
  int libtorch_version = 0;
  /// LibTorch's nvcc flags, with the architectures that it has code for. Empty if unknown.
  std::string libtorch_architectures;

  static auto fields(auto& self) {
    return std::tie(self.driver_version, self.driver_failure, self.libtorch_version,
                    self.libtorch_architectures);
  }
};

struct Gpus {
  CudaSupport cuda;
  std::vector<Gpu> cards;
};

/// Lists the GPUs by asking the driver, which answers even where LibTorch cannot work with it. Does
/// so in a child process, because a process that has used CUDA cannot fork ranks that do.
Gpus find_gpus();

/// Describes one GPU, in a process that already uses CUDA.
Gpu describe_gpu(int index);

/// "12.6" for 12060.
std::string cuda_version_text(int version);

/// Why the driver that LibTorch would use does not work.
std::optional<Problem> driver_problem(const CudaSupport& cuda);

/// Why LibTorch cannot run on `gpu`, and which build could.
std::optional<Problem> incompatibility(const Gpu& gpu, const CudaSupport& cuda);

/// driver_problem() or incompatibility(), for the first GPU. Asks the driver in this process, which
/// afterwards cannot fork ranks.
std::optional<Problem> first_gpu_problem();

}  // namespace fairtrain::distributed
