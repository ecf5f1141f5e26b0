#include "fairtrain/distributed/backend/trial.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <fcntl.h>
#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/distributed/backend/libtorch.h"
#include "fairtrain/distributed/join/record.h"

namespace fairtrain::distributed {
namespace {

constexpr Seconds kTrialPollInterval{0.02};

// A rank sends a Request and at last kEnd, which is answered with kEnded. In
// between, the trial sends kConnected and then kPassed, or else why it failed.
constexpr std::string_view kConnected = "connected";
constexpr std::string_view kPassed = "passed";
constexpr std::string_view kEnd = "end";
constexpr std::string_view kEnded = "ended";

constexpr const char* kFirstFailure = "first_failure";

struct Request : ConnectionInfo {
  static auto fields(auto& self) {
    return std::tie(self.rank, self.size, self.gpu, self.store.endpoint.host,
                    self.store.endpoint.port, self.store.prefix, self.address, self.variables);
  }

  /// Encoded Variables.
  std::string variables;
};

struct Variable {
  std::string name;
  std::string value;

  static auto fields(auto& self) { return std::tie(self.name, self.value); }
};

/// One line of an error that has many: the first, and NCCL's own account if there is one.
std::string summarise(const std::exception& error) {
  const std::string message = describe_failure(error).message.substr(std::strlen("error: "));
  const auto line_at = [&](size_t at) { return message.substr(at, message.find('\n', at) - at); };
  constexpr std::string_view kAccount = "Last error:\n";
  const size_t account = message.find(kAccount);
  return "it failed: " + line_at(0) +
         (account == std::string::npos ? "" : "; " + line_at(account + kAccount.size()));
}

/// A trial's channel to its rank.
const Channel* trial_channel = nullptr;

/// c10d throws NCCL's errors on a thread of its own, where nothing catches them.
[[noreturn]] void report_uncaught_error() {
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
  } catch (const std::exception& error) {
    trial_channel->send(summarise(error));
    for (;;) pause();
  } catch (...) {
    std::abort();
  }
  std::abort();
}

int run_trial(const TrialRunner::Trial& trial, Request request, const Channel& rank) {
  for (const auto& [name, value] : record::decode_all<Variable>(request.variables)) {
    apply_defaults({{name, value}});
  }
  if (std::getenv("NCCL_DEBUG") == nullptr) {
    const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    dup2(nowhere.get(), STDOUT_FILENO);
    dup2(nowhere.get(), STDERR_FILENO);
  }
  request.backend = Backend::kNccl;
  trial_channel = &rank;
  std::set_terminate(report_uncaught_error);
  try {
    trial(request, [&] { rank.send(kConnected); });
    rank.send(kPassed);
  } catch (const std::exception& error) {
    rank.send(summarise(error));
  }
  // Peers may still need this end of their connections.
  for (;;) pause();
}

int serve_trials(const TrialRunner::Trial& trial, const Channel& rank) {
  for (;;) {
    const std::optional<std::string> request = rank.receive(Seconds(1));
    if (!request) continue;
    {
      Child child([&](const Channel& /*nursery*/) {
        return run_trial(trial, record::decode<Request>(*request).value(), rank);
      });
      bool reported_exit = false;
      while (rank.receive(kTrialPollInterval) != kEnd) {
        if (child.exit() && !std::exchange(reported_exit, true)) {
          rank.send("the trial " + child.exit()->describe());
        }
      }
    }
    rank.send(kEnded);
  }
}

/// The `settings` that would take effect on some rank.
Settings less_users_own(Settings settings, const Members& members) {
  std::erase_if(settings, [&](const auto& setting) {
    return std::ranges::all_of(members, [&](const Member& member) {
      return member.nccl_variables.find(" " + setting.first + " ") != std::string::npos;
    });
  });
  return settings;
}

/// The defaults, then each fallback that differs from those before it.
std::vector<Settings> worth_trying(const std::vector<Settings>& fallbacks, const Members& members) {
  std::vector<Settings> candidates{{}};
  for (const Settings& fallback : fallbacks) {
    Settings candidate = less_users_own(fallback, members);
    if (std::ranges::find(candidates, candidate) == candidates.end()) {
      candidates.push_back(std::move(candidate));
    }
  }
  return candidates;
}

constexpr const char* kShowAllGpus =
    "srun shows each rank only its own GPU, which hides NVLink: use --gpus-per-node in place of "
    "--gpus-per-task, or add --gres-flags=allow-task-sharing";

}  // namespace

std::vector<Settings> nccl_fallbacks(const std::optional<std::string>& interface) {
  std::vector<Settings> fallbacks{{{"NCCL_P2P_DISABLE", "1"}}};
  Settings safest{{"NCCL_P2P_DISABLE", "1"}, {"NCCL_NVLS_ENABLE", "0"}, {"NCCL_IB_DISABLE", "1"}};
  if (interface) {
    const Settings::value_type named{"NCCL_SOCKET_IFNAME", *interface};
    fallbacks.push_back({named});
    fallbacks.push_back({named, {"NCCL_IB_DISABLE", "1"}});
    safest.insert(named);
  }
  safest.emplace("NCCL_CUMEM_HOST_ENABLE", "0");
  fallbacks.push_back(safest);
  safest.emplace("NCCL_SHM_DISABLE", "1");
  fallbacks.push_back(safest);
  return fallbacks;
}

void apply_defaults(const Settings& settings) {
  for (const auto& [name, value] : settings) setenv(name.c_str(), value.c_str(), /*replace=*/0);
}

std::string describe(const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  }
  return text;
}

std::string advise_on(const Settings& fallback, bool gpus_hidden) {
  std::vector<std::string_view> lost;
  if (fallback.contains("NCCL_P2P_DISABLE")) lost.emplace_back("NVLink or direct PCIe copies");
  if (fallback.contains("NCCL_IB_DISABLE")) lost.emplace_back("InfiniBand");
  if (fallback.contains("NCCL_SHM_DISABLE")) lost.emplace_back("shared memory");
  if (lost.empty()) return "export it to skip the search";
  return fmt::format(
      "exchanges are then slower, with no {}; {}", fmt::join(lost, " and no "),
      gpus_hidden ? kShowAllGpus : "if the cause cannot be mended, export it to skip the search");
}

TrialRunner::TrialRunner(const Trial& trial)
    : nursery_([&](const Channel& rank) { return serve_trials(trial, rank); }) {}

Settings TrialRunner::settle(const ConnectionInfo& info, const Members& members, Store& store,
                             const Settings& base, const std::vector<Settings>& fallbacks,
                             TrialLimits limits, bool gpus_hidden) {
  int number = 0;
  const auto attempt = [&](const Settings& fallback) {
    Settings settings = base;
    settings.insert(fallback.begin(), fallback.end());
    const std::shared_ptr<Store> keys = store.under(fmt::format("trial/{}", ++number));
    return run_once(info, members, *keys, settings, limits);
  };

  std::string history;
  for (const Settings& fallback : worth_trying(fallbacks, members)) {
    const std::string failure = attempt(fallback);
    if (failure.empty()) {
      apply_defaults(base);
      if (fallback.empty()) return {};
      // The first failure may have been a passing one, such as a cold file system.
      if (attempt({}).empty()) {
        log::info("NCCL passed a second trial with its usual settings, so this job keeps them");
        return {};
      }
      apply_defaults(fallback);
      log::notice("NCCL works with {}, so this job uses that; {}", describe(fallback),
                  advise_on(fallback, gpus_hidden));
      return fallback;
    }
    if (failure.find(kUnusableGpu) != std::string::npos) {
      throw RunError({.what = failure, .fix = std::string(kUnusableGpuFix)});
    }
    const std::string line = fmt::format(
        "with {}: {}", fallback.empty() ? "its usual settings" : describe(fallback), failure);
    log::notice("NCCL failed its trial {}", line);
    history += "\n  " + line;
  }
  throw RunError({
      .what = "NCCL does not work between these ranks, with any settings tried" + history,
      .fix =
          fmt::format("{}{}run again with NCCL_DEBUG=INFO to see why; check any NCCL_* variables "
                      "of your own, which were left alone, and the firewall; "
                      "distributed_training.distributed_backend=gloo is slower but needs no NCCL",
                      gpus_hidden ? kShowAllGpus : "", gpus_hidden ? "; else " : ""),
  });
}

/// Returns the first failure of any rank, or nothing.
std::string TrialRunner::run_once(const ConnectionInfo& info, const Members& members, Store& store,
                                  const Settings& settings, TrialLimits limits) {
  Request request{info};
  request.store = store.address();
  for (const auto& [name, value] : settings) {
    request.variables += record::encode(Variable{name, value});
  }
  const Channel& channel = nursery_.channel();
  channel.send(record::encode(request));

  const std::string failure = await_result(store, limits);
  if (!failure.empty() && store.add("failures", 1) == 1) {
    store.set(kFirstFailure, fmt::format("{}: {}", members[info.rank].name(), failure));
  }
  // From here on nothing calls pulse::beat(), so the watchdog bounds the waits.
  store.add("done", 1);
  while (store.add("done", 0) < info.size) std::this_thread::sleep_for(kTrialPollInterval);

  channel.send(kEnd);
  while (channel.receive(kTrialPollInterval) != kEnded) {
    if (nursery_.exit()) {
      throw RunError({.what = "the process that tries NCCL " + nursery_.exit()->describe()});
    }
  }
  return store.get(kFirstFailure);
}

/// Returns why this rank's trial failed, or nothing if it passed or another rank's failed first.
std::string TrialRunner::await_result(Store& store, TrialLimits limits) {
  bool connected = false;
  Deadline deadline(limits.to_connect);
  while (!deadline.passed()) {
    pulse::beat();
    const std::optional<std::string> message = nursery_.channel().receive(kTrialPollInterval);
    if (message == kConnected) {
      connected = true;
      deadline = Deadline(limits.to_exchange);
    } else if (message) {
      return message == kPassed ? "" : *message;
    } else if (store.add("failures", 0) > 0 || nursery_.exit()) {
      return "";
    }
  }
  return connected ? fmt::format("it connected, but its first collective did not return in {:g} s",
                                 limits.to_exchange.count())
                   : fmt::format("it did not connect in {:g} s", limits.to_connect.count());
}

}  // namespace fairtrain::distributed
