#include "fairtrain/distributed/launch/doctor.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include <fmt/ranges.h>
#include <sys/resource.h>

#include "fairtrain/base/stop_signal.h"
#include "fairtrain/base/version.h"
#include "fairtrain/distributed/backend/connect.h"
#include "fairtrain/distributed/backend/libtorch.h"
#include "fairtrain/distributed/group.h"
#include "fairtrain/distributed/join/members.h"
#include "fairtrain/distributed/launch/job.h"

namespace fairtrain::distributed {
namespace {

namespace fs = std::filesystem;

constexpr double kGib = 1 << 30;

/// About a bucket of gradients.
constexpr int64_t kTrialMebibytes = 32;
constexpr int64_t kTrialBytes = kTrialMebibytes * (1 << 20);
constexpr int kTrialRounds = 5;

/// The fp32 gradients of wav2vec 2.0 Base.
constexpr double kBaseGradientBytes = 95e6 * 4;

/// Above Docker's default of 64 MB, which is too little for NCCL.
constexpr uintmax_t kLeastSharedMemory = 512 << 20;

std::string or_none(const std::string& text) { return text.empty() ? "none" : text; }

std::string list(const std::vector<std::string>& items) {
  return or_none(fmt::format("{}", fmt::join(items, ", ")));
}

uintmax_t free_shared_memory() {
  std::error_code error;
  const fs::space_info space = fs::space("/dev/shm", error);
  return error ? 0 : space.available;
}

std::vector<std::string> infiniband_devices() {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator("/sys/class/infiniband", error)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

/// The variables that steer NCCL and Gloo, as NAME=VALUE.
std::vector<std::string> network_settings(const Environment& environment) {
  std::vector<std::string> settings;
  for (const auto& [name, value] : environment) {
    if (name.starts_with("NCCL_") || name.starts_with("GLOO_")) {
      settings.push_back(fmt::format("{}={}", name, value));
    }
  }
  return settings;
}

std::string describe_driver(const CudaSupport& cuda) {
  if (!cuda.driver_failure.empty()) return "broken: " + cuda.driver_failure;
  if (cuda.driver_version == 0) return "none";
  const std::string release = read_system_value("/sys/module/nvidia/version");
  return fmt::format("{}{}for CUDA up to {}", release, release.empty() ? "" : ", ",
                     cuda_version_text(cuda.driver_version));
}

std::string describe_machine(const Gpus& gpus) {
  std::string text = "machine " + host_name() + "\n";
  const auto row = [&](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<15}{}\n", label, value);
  };
  const int cuda = libtorch_cuda_version();
  row("fairtrain", fmt::format("{}, with LibTorch {}", version(), libtorch_version()));
  row("driver", describe_driver(gpus.cuda));
  row("CUDA", cuda == 0 ? "none in this LibTorch" : cuda_version_text(cuda));
  row("NCCL", built_with_nccl() ? or_none(nccl_version()) : "not in this build");
  if (gpus.cards.empty()) row("GPUs", "none");
  for (const Gpu& gpu : gpus.cards) {
    row(fmt::format("GPU {}", gpu.index),
        fmt::format("{}, {:.1f} GiB, compute capability {}.{}", gpu.name, gpu.memory_bytes / kGib,
                    gpu.capability / 10, gpu.capability % 10));
  }
  row("cores", std::to_string(share_of_cores(core_mask(), 1, 1)));
  row("shared memory", fmt::format("{:.2f} GiB free", free_shared_memory() / kGib));
  std::vector<std::string> interfaces;
  for (const auto& [name, address] : list_interfaces()) {
    interfaces.push_back(fmt::format("{} {}", name, address));
  }
  row("interfaces", list(interfaces));
  row("InfiniBand", list(infiniband_devices()));
  row("settings", list(network_settings(current_environment())));
  return text;
}

/// What to change on this rank's machine, a line each. `on_nccl` is the trial's advice, if any.
std::string advise(const Job& job, const std::string& on_nccl) {
  std::vector<std::string> advice;
  if (job.gpus.cards.empty()) {
    advice.emplace_back(
        "Training would use the CPU, which suits only tests and small models. If there is a GPU, "
        "check nvidia-smi, CUDA_VISIBLE_DEVICES and, in a container, --gpus.");
  } else if (free_shared_memory() < kLeastSharedMemory) {
    advice.emplace_back("/dev/shm is small for NCCL. In a container, use --shm-size=1g.");
  }
  rlimit lockable{};
  getrlimit(RLIMIT_MEMLOCK, &lockable);
  if (!job.plan.one_machine && !infiniband_devices().empty() &&
      lockable.rlim_cur != RLIM_INFINITY) {
    advice.emplace_back("InfiniBand needs to lock memory: ulimit -l unlimited.");
  }
  if (!on_nccl.empty()) advice.push_back(on_nccl);
  return fmt::format("{}", fmt::join(advice, "\n  "));
}

std::string time_exchange(const Job& job, Group& group) {
  if (group.size() == 1) {
    return "trial: one rank has nobody to exchange with; "
           "distributed_training.distributed_world_size=2 tries two\n";
  }
  group.advance("timing an exchange", 0);
  const double bytes_per_second = kTrialBytes / time_all_reduce(group, kTrialBytes, kTrialRounds);
  return fmt::format(
      "trial: {} ranks, {}, summed {} MiB correctly at {:.2f} GB/s; Base's gradients would take "
      "{:.0f} ms an update\n",
      group.size(), job.backend_name(), kTrialMebibytes, bytes_per_second / 1e9,
      1000 * kBaseGradientBytes / bytes_per_second);
}

}  // namespace

int run_doctor(const LaunchOptions& options, const Process& process, const Examination& examine) {
  const Gpus gpus = process.force_cpu ? Gpus{} : find_gpus();
  const std::string machine = describe_machine(gpus);

  // Printed first, because it is most wanted when the launch fails.
  const std::optional<Launcher> launcher = find_launcher();
  if (!launcher || launcher->task == 0) fmt::print("{}", machine);
  std::fflush(stdout);

  Job job = prepare_job(options, process, gpus);
  std::string on_nccl;
  job.on_nccl_fallback = [&](std::string advice) { on_nccl = std::move(advice); };
  return run_job(job, [&](Group& group) {
    const std::vector<std::string> hosts = group.gather_text("comparing machines", host_name());
    const std::vector<std::string> machines = group.gather_text("comparing machines", machine);
    const std::string trial = time_exchange(job, group);
    const std::vector<std::string> advice = group.gather_text("advice", advise(job, on_nccl));
    const std::string examined = examine(group);
    if (requested_stop() != 0) return exit_status_after(requested_stop());
    if (!group.leads()) return 0;

    std::string report;
    std::vector<RankValue> advice_of_ranks;
    for (int rank = 0; rank < group.size(); ++rank) {
      const bool first_of_host = std::ranges::find(hosts, hosts[rank]) == hosts.begin() + rank;
      if (rank > 0 && first_of_host) report += machines[rank];
      if (!advice[rank].empty()) advice_of_ranks.push_back({rank, advice[rank]});
    }
    report += trial + examined;
    for (const auto& [ranks, text] : group_ranks(advice_of_ranks)) {
      report += fmt::format("advice for {}:\n  {}\n", ranks, text);
    }
    fmt::print("{}{}\n", report,
               advice_of_ranks.empty() ? "advice: nothing to change. Training can start this way."
                                       : "Training can start this way.");
    std::fflush(stdout);
    return 0;
  });
}

}  // namespace fairtrain::distributed
