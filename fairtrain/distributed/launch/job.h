#pragma once

#include <string>

#include "fairtrain/base/child.h"
#include "fairtrain/distributed/launch/gpus.h"
#include "fairtrain/distributed/launch/launch.h"
#include "fairtrain/distributed/launch/plan.h"

namespace fairtrain::distributed {

/// All that is decided before any rank starts.
struct Job {
  LaunchOptions options;
  Plan plan;
  /// The GPUs that ranks may use, in order. With none, ranks use the CPU.
  Gpus gpus;
  Backend backend = Backend::kGloo;
  /// See Member::console.
  std::string console;
  /// If set, each rank calls it with advice when NCCL needs other settings than its own.
  std::function<void(std::string)> on_nccl_fallback;

  /// "NCCL on GPUs", for example.
  std::string backend_name() const;
};

/// Throws UserError, or RunError if the driver is broken.
Job prepare_job(const LaunchOptions& options, const Process& process, Gpus gpus);

/// Runs the ranks of a prepared job. launch() is prepare_job() and then this.
int run_job(const Job& planned, const RankBody& body);

/// Runs one rank, from joining to leaving. `listener` is for the store. A failure goes to the
/// `supervisor`, or to stderr if that is null.
int run_rank(const Job& job, int rank, Descriptor listener, const Channel* supervisor,
             const RankBody& body);

}  // namespace fairtrain::distributed
