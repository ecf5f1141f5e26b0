#include "fairtrain/distributed/backend/nccl.h"

#include <cstdlib>

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/distributed/backend/libtorch.h"
#include "fairtrain/distributed/join/c10d_store.h"

namespace fairtrain::distributed {

#ifdef USE_C10D_NCCL

bool built_with_nccl() { return true; }

void require_matching_nccl_header() {
  // We allocate the back end's options, which hold an ncclConfig_t, and LibTorch fills them. That
  // struct grows with NCCL's releases.
  const uint64_t version = torch::cuda::nccl::version();
  const uint64_t major = version >> 32U, minor = (version >> 16U) & 0xffffU;
  if (std::pair<uint64_t, uint64_t>(NCCL_MAJOR, NCCL_MINOR) >= std::pair(major, minor)) return;
  throw RunError({
      .what = fmt::format("fairtrain was built with the nccl.h of NCCL {}.{}, which is older than "
                          "LibTorch's NCCL {}.{}",
                          NCCL_MAJOR, NCCL_MINOR, major, minor),
      .fix = "build against PyTorch's wheel, which brings its own nccl.h; or set "
             "distributed_training.distributed_backend=gloo, which is slower",
  });
}

c10::intrusive_ptr<c10d::Backend> make_nccl_backend(const ConnectionInfo& info,
                                                    const c10::intrusive_ptr<c10d::Store>& store) {
  // c10d's own monitor would abort the process and dump traces; the watchdog has that job.
  setenv("TORCH_NCCL_ENABLE_MONITORING", "0", /*replace=*/0);
  setenv("TORCH_NCCL_DUMP_ON_TIMEOUT", "0", /*replace=*/0);
  // After an error c10d waits four times this long for a dump, even if it makes none.
  setenv("TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC", "0", /*replace=*/0);
  // 3 throws and leaves the communicator alone. torchrun sets 1, which aborts it first: the main
  // thread would then go on with unfinished sums, and might save them.
  setenv("TORCH_NCCL_ASYNC_ERROR_HANDLING", "3", /*replace=*/1);

  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = kC10dTimeout;
  options->group_name = std::string("fairtrain");
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, info.rank, info.size, options);
}

#else

bool built_with_nccl() { return false; }

void require_matching_nccl_header() {}

c10::intrusive_ptr<c10d::Backend> make_nccl_backend(
    const ConnectionInfo& /*info*/, const c10::intrusive_ptr<c10d::Store>& /*store*/) {
  fail_check(__FILE__, __LINE__, "NCCL was chosen in a build without it");
}

#endif

}  // namespace fairtrain::distributed
