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

c10::intrusive_ptr<c10d::Backend> make_nccl_backend(const ConnectionInfo& info) {
  // c10d's own monitor would abort the process and dump traces; the watchdog has that job.
  setenv("TORCH_NCCL_ENABLE_MONITORING", "0", /*replace=*/0);
  setenv("TORCH_NCCL_DUMP_ON_TIMEOUT", "0", /*replace=*/0);

  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = kC10dTimeout;
  options->group_name = std::string("fairtrain");
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(connect_c10d_store(info.store), info.rank,
                                                     info.size, options);
}

#else

bool built_with_nccl() { return false; }

c10::intrusive_ptr<c10d::Backend> make_nccl_backend(const ConnectionInfo& /*info*/) {
  fail_check(__FILE__, __LINE__, "NCCL was chosen in a build without it");
}

#endif

}  // namespace fairtrain::distributed
