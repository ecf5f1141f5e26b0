#include "fairtrain/sweep/sweep.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <list>

#include "fairtrain/base/child.h"
#include "fairtrain/base/counted.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/stop_signal.h"
#include "fairtrain/config/hydra/override.h"
#include "fairtrain/distributed/launch/gpus.h"
#include "fairtrain/distributed/launch/plan.h"
#include "fairtrain/sweep/gpu_slots.h"
#include "fairtrain/sweep/input_check.h"
#include "fairtrain/sweep/job_note.h"
#include "fairtrain/sweep/results.h"

namespace fairtrain::sweep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kVisibleDevices = "CUDA_VISIBLE_DEVICES";

int usable_gpus(const SweepPlan& plan) {
  const auto on_cpu = [](const SweepJob& job) { return job.recipe.options.common.force_cpu; };
  if (std::ranges::all_of(plan.jobs, on_cpu)) return 0;
  const distributed::Gpus gpus = distributed::find_gpus();
  return gpus.cuda.libtorch_version == 0 ? 0 : static_cast<int>(gpus.cards.size());
}

/// The GPUs that a job needs; nothing if other commands run some of the job's ranks.
std::optional<GpuSlots::Need> need_of(const run::RunOptions& options, int gpus) {
  const int first = static_cast<int>(options.launch.device_id);
  const int usable = options.common.force_cpu ? 0 : std::max(0, gpus - first);
  const distributed::Plan ranks =
      distributed::make_plan(options.launch, distributed::find_launcher(), usable);
  if (!ranks.runs_whole_job()) return std::nullopt;
  return GpuSlots::Need{.gpus = std::min(usable, ranks.ranks_here), .first = first};
}

/// Makes a job fit beside others: otherwise they would ask for the same port, and mix their console
/// output.
void make_room_for_others(run::Recipe& recipe) {
  recipe.options.launch.init_method.reset();
  recipe.options.launch.port = -1;
  recipe.options.report.progress_bar = false;
  if (std::freopen("/dev/null", "w", stdout) == nullptr) log::set_console(log::Console::kSilent);
}

/// The sweep's own files are reports, so a full disk under them does not end it.
void warn_on_failure(std::string_view action, const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    const Problem& problem = error.problems().front();
    log::notice("cannot {} ({}: {})", action, problem.where, problem.what);
  }
}

class Sweep {
 public:
  Sweep(const SweepPlan& plan, const Train& train, std::vector<GpuSlots::Need> needs, int gpus)
      : plan_(plan),
        train_(train),
        needs_(std::move(needs)),
        slots_(gpus, std::getenv(kVisibleDevices)),
        statuses_(plan.jobs.size(), "not run") {
    for (size_t number = 0; number < plan.jobs.size(); ++number) {
      if (JobNote(plan.jobs[number].recipe).says_finished()) {
        statuses_[number] = "finished";
      } else {
        waiting_.push_back(number);
      }
    }
    side_by_side_ = waiting_.size() > 1 && std::ranges::any_of(needs_, [gpus](const auto& need) {
                      return need.gpus > 0 && need.gpus < gpus - need.first;
                    });
  }

  int run() {
    make_folders(plan_.folder);
    log::info("a sweep of {} in {}; {} finished before", counted(std::ssize(plan_.jobs), "job"),
              plan_.folder.string(), plan_.jobs.size() - waiting_.size());
    catch_stop_signals();
    drop_jobs_with_bad_inputs();
    while (!running_.empty() || (!waiting_.empty() && requested_stop() == 0)) {
      while (requested_stop() == 0 && !waiting_.empty() && try_to_start(waiting_.front())) {
        waiting_.pop_front();
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      running_.remove_if([this](Running& job) { return has_ended(job); });
    }
    report();
    if (requested_stop() == 0) return status_;
    log::notice("stopped by signal {}; to go on, run the same command again", requested_stop());
    return exit_status_after(requested_stop());
  }

 private:
  struct Running {
    Running(size_t job, GpuSlots::Places taken, const std::function<int(const Channel&)>& body)
        : number(job), places(std::move(taken)), process(body) {}

    size_t number;
    GpuSlots::Places places;
    Child process;
    bool told_to_stop = false;
  };

  std::string describe(size_t number) const {
    std::string text = fmt::format("job {}", number);
    for (size_t at = 0; at < plan_.keys.size(); ++at) {
      text +=
          fmt::format(" {}={}", plan_.keys[at], to_override_text(plan_.jobs[number].values[at]));
    }
    return text;
  }

  void drop_jobs_with_bad_inputs() {
    log::info("checking the jobs' models and data");
    InputCheck check;
    waiting_.remove_if([&](size_t number) {
      if (requested_stop() != 0 || !check.refuses(plan_.jobs[number].recipe)) return false;
      fail(number, kExitBadInput, "its model or data cannot be used");
      return true;
    });
  }

  void fail(size_t number, int status, const std::string& reason) {
    statuses_[number] = "failed";
    const bool only_bad_input = status == kExitBadInput && status_ != kExitRunFailed;
    status_ = only_bad_input ? kExitBadInput : kExitRunFailed;
    log::notice("{} failed: {}", describe(number), reason);
  }

  bool try_to_start(size_t number) {
    const auto places = slots_.take(needs_[number]);
    if (!places) return false;
    const SweepJob& job = plan_.jobs[number];
    const std::string devices = slots_.visible_devices(*places);
    log::info("{} starts{}; its log is {}", describe(number),
              devices.empty() ? "" : " on GPU " + devices,
              (job.recipe.run_folder / "hydra_train.log").string());
    running_.emplace_back(number, *places, [&](const Channel& /*sweep*/) {
      release_stop_signals();
      run::Recipe recipe = job.recipe;
      if (!devices.empty()) {
        setenv(kVisibleDevices, devices.c_str(), 1);
        recipe.options.launch.device_id = 0;
      }
      if (side_by_side_) make_room_for_others(recipe);
      JobNote(job.recipe).write(false);
      return train_(recipe);
    });
    return true;
  }

  bool has_ended(Running& job) {
    const std::optional<Exit>& exit = job.process.exit();
    if (!exit) {
      if (requested_stop() != 0 && !std::exchange(job.told_to_stop, true)) {
        forward_stop_signal(job.process.pid(), requested_stop());
      }
      return false;
    }
    slots_.release(job.places);
    if (exit->signal == 0 && exit->status == 0) {
      warn_on_failure("record that the job has finished",
                      [&] { JobNote(plan_.jobs[job.number].recipe).write(true); });
      statuses_[job.number] = "finished";
      log::info("{} finished", describe(job.number));
    } else if (const int signal = requested_stop();
               signal != 0 &&
               (exit->signal == signal || exit->status == exit_status_after(signal))) {
      statuses_[job.number] = "stopped";
    } else {
      fail(job.number, exit->status, "it " + exit->describe());
    }
    return true;
  }

  void report() const {
    const train::Ranking& ranking = plan_.jobs.front().recipe.options.ranking;
    std::vector<JobResult> results;
    for (size_t number = 0; number < plan_.jobs.size(); ++number) {
      const SweepJob& job = plan_.jobs[number];
      const compare::Standing standing = read_standing(job.recipe, ranking);
      const bool marked = standing.collapsed && statuses_[number] == "finished";
      results.push_back({.number = static_cast<int64_t>(number),
                         .status = marked ? "collapsed" : statuses_[number],
                         .best = standing.best,
                         .values = job.values,
                         .folder = job.recipe.save_folder().string()});
    }
    const ResultTable table(std::move(results), plan_.keys, ranking.metric, ranking.maximize);
    const fs::path file = plan_.folder / "results.csv";
    log::print(fmt::format("\n{}\n", table.text()));
    warn_on_failure("save this table", [&] {
      write_file(file, table.csv());
      log::info("this table is in {}", file.string());
    });
    if (status_ == 0) return;
    log::print_error(
        fmt::format("error: {} of {} jobs failed\n  fix: see their errors above; the same command "
                    "again runs only the jobs that have not finished",
                    std::ranges::count(statuses_, "failed"), statuses_.size()));
  }

  const SweepPlan& plan_;
  const Train& train_;
  std::vector<GpuSlots::Need> needs_;
  GpuSlots slots_;
  std::vector<std::string> statuses_;
  std::list<size_t> waiting_;
  std::list<Running> running_;
  bool side_by_side_ = false;
  int status_ = 0;
};

}  // namespace

int run_sweep(const SweepPlan& plan, const Train& train) {
  for (const std::string& text : plan.jobs.front().recipe.overrides) {
    if (config::parse_override(text).key != "hydra.run.dir") continue;
    log::notice("hydra.run.dir has no effect in a sweep, whose folder is hydra.sweep.dir");
  }
  const int gpus = usable_gpus(plan);
  std::vector<GpuSlots::Need> needs;
  for (const SweepJob& job : plan.jobs) {
    const auto need = need_of(job.recipe.options, gpus);
    if (!need && plan.jobs.size() == 1) return train(job.recipe);
    if (!need) {
      throw UserError({.what = "a sweep cannot run jobs whose ranks come from several commands",
                       .where = "the launcher's variables, or distributed_training",
                       .fix = "start the sweep on one machine without a launcher, where it starts "
                              "the ranks itself; or launch each job on its own"});
    }
    needs.push_back(*need);
  }
  return Sweep(plan, train, std::move(needs), gpus).run();
}

}  // namespace fairtrain::sweep
