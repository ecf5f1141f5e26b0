#include "fairtrain/distributed/launch/launch.h"

#include "fairtrain/base/log.h"
#include "fairtrain/distributed/backend/libtorch.h"
#include "fairtrain/distributed/launch/job.h"
#include "fairtrain/distributed/launch/supervisor.h"

namespace fairtrain::distributed {
namespace {

void require_working_driver(const CudaSupport& cuda) {
  // Falling back to the CPU would turn a night's job into a month's.
  if (std::optional<Problem> problem = driver_problem(cuda)) {
    problem->fix += "; to use the CPU, set common.cpu=true";
    throw RunError(*problem);
  }
}

/// Drops the cards before `device_id`.
void start_at(int64_t device_id, std::vector<Gpu>& cards) {
  if (cards.empty()) return;
  if (device_id >= std::ssize(cards)) {
    throw UserError({
        .what = fmt::format("there is no GPU {}: {} has {}", device_id, host_name(), cards.size()),
        .where = "distributed_training.device_id",
        .fix = "GPUs count from 0, among those in CUDA_VISIBLE_DEVICES",
    });
  }
  cards.erase(cards.begin(), cards.begin() + device_id);
}

std::string console_of(const Launcher& launcher) {
  if (!launcher.console.empty()) return launcher.console;
  return fmt::format("{}/{}/{}", machine_id(), host_name(), getpid());
}

void log_plan(const Job& job) {
  const Plan& plan = job.plan;
  if (plan.size == 1) {
    log::info("launcher: {}; 1 rank", plan.launcher.name);
  } else {
    log::info("launcher: {}; {} ranks, {}, meeting at {}", plan.launcher.name, plan.size,
              job.backend_name(), plan.meeting.text());
  }
  for (const std::string& notice : plan.notices) log::notice("{}", notice);
}

}  // namespace

std::string Job::backend_name() const {
  return fmt::format("{} on {}", backend == Backend::kNccl ? "NCCL" : "Gloo",
                     gpus.cards.empty() ? "CPUs" : "GPUs");
}

Job prepare_job(const LaunchOptions& options, const Process& process, Gpus gpus) {
  require_working_driver(gpus.cuda);
  std::vector<std::string> notices;
  if (!gpus.cards.empty() && gpus.cuda.libtorch_version == 0) {
    notices.emplace_back("this machine has a GPU, but this LibTorch has no CUDA: using the CPU");
    gpus.cards.clear();
  }
  start_at(options.device_id, gpus.cards);
  if (process.uses_bf16 && !gpus.cards.empty() && gpus.cards.front().capability < 80) {
    notices.push_back(fmt::format(
        "the {} has no hardware for bf16, so it runs slowly and takes more memory than planned; "
        "common.fp16 suits it better",
        gpus.cards.front().name));
  }

  const std::optional<Launcher> launcher = find_launcher();
  Job job{.options = options,
          .plan = make_plan(options, launcher, static_cast<int>(gpus.cards.size()), process.limit),
          .gpus = std::move(gpus)};
  job.plan.first_local_rank = process.local_rank.value_or(job.plan.first_local_rank);
  job.console = console_of(job.plan.launcher);

  if (!job.gpus.cards.empty() && job.plan.size > 1 && options.backend == Backend::kNccl) {
    if (built_with_nccl()) {
      require_matching_nccl_header();
      job.backend = Backend::kNccl;
    } else {
      notices.emplace_back(
          "this fairtrain was built without the CUDA toolkit, and so without NCCL: its GPUs "
          "exchange through Gloo, which is slower");
    }
  }
  job.plan.notices.insert(job.plan.notices.end(), notices.begin(), notices.end());
  return job;
}

int run_job(const Job& planned, const RankBody& body) {
  Job job = planned;
  Plan& plan = job.plan;

  // Listening before the ranks start leaves nobody a chance to take the port in between.
  Descriptor listener;
  if (plan.size > 1 && plan.first_rank == 0 && !plan.launcher.keeps_store) {
    listener = listen_on({plan.one_machine ? plan.meeting.host : "", plan.meeting.port});
    if (listener) plan.meeting.port = local_endpoint(listener).port;
  }
  if (plan.first_rank == 0) log_plan(job);

  if (plan.ranks_here == 1) {
    return run_rank(job, plan.first_rank, std::move(listener), nullptr, body);
  }
  return supervise(
      plan,
      [&](int rank, const Channel& supervisor) {
        if (rank != 0) listener.reset();
        return run_rank(job, rank, std::move(listener), &supervisor, body);
      },
      [&] { listener.reset(); });
}

int launch(const LaunchOptions& options, const Process& process, const RankBody& body) {
  return run_job(prepare_job(options, process, process.force_cpu ? Gpus{} : find_gpus()), body);
}

}  // namespace fairtrain::distributed
