#include "fairtrain/sweep/plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "fairtrain/base/random.h"
#include "fairtrain/config/hydra/interpolation.h"
#include "fairtrain/config/hydra/override.h"
#include "fairtrain/sweep/earlier_jobs.h"

namespace fairtrain::sweep {
namespace {

namespace fs = std::filesystem;
using config::Job;
using config::Value;

constexpr std::string_view kSweepFolder = "hydra.sweep.dir";
constexpr size_t kMostProblems = 20;

/// The places at which the jobs' overrides differ. All jobs have the same keys in the same order.
std::vector<size_t> swept_places(const std::vector<Job>& jobs) {
  const std::vector<std::string>& first = jobs.front().overrides;
  std::vector<size_t> places;
  for (size_t place = 0; place < first.size(); ++place) {
    const auto differs = [&](const Job& job) { return job.overrides[place] != first[place]; };
    if (std::ranges::any_of(jobs, differs)) places.push_back(place);
  }
  return places;
}

/// Reads every job, and reports a problem once however many jobs have it.
std::vector<run::Recipe> read_all(const std::vector<Job>& jobs, const std::string& config_name,
                                  const Catalog& catalog) {
  std::vector<run::Recipe> recipes;
  std::vector<Problem> problems;
  std::vector<std::vector<size_t>> sufferers;
  for (size_t number = 0; number < jobs.size(); ++number) {
    try {
      recipes.push_back(run::Recipe::read(jobs[number], config_name, catalog));
    } catch (const UserError& error) {
      for (const Problem& problem : error.problems()) {
        const size_t at =
            std::ranges::find(problems, problem.what, &Problem::what) - problems.begin();
        if (at == kMostProblems) continue;
        if (at == problems.size()) {
          problems.push_back(problem);
          sufferers.emplace_back();
        }
        sufferers[at].push_back(number);
      }
    }
  }
  for (size_t at = 0; at < problems.size(); ++at) {
    const size_t count = sufferers[at].size();
    if (count == jobs.size()) continue;
    problems[at].where +=
        fmt::format("{}in job {}{}", problems[at].where.empty() ? "" : ", ", sufferers[at].front(),
                    count > 1 ? fmt::format(" and {} more", count - 1) : "");
  }
  if (!problems.empty()) throw UserError::all(std::move(problems));
  return recipes;
}

/// A canonical path, equal for two spellings of one folder.
fs::path identity_of(const fs::path& folder) {
  return (fs::current_path() / folder / "").lexically_normal();
}

void require_own_run_folders(const std::vector<run::Recipe>& recipes) {
  std::map<fs::path, size_t> owners;
  for (size_t number = 0; number < recipes.size(); ++number) {
    const fs::path& folder = recipes[number].run_folder;
    const auto [owner, is_new] = owners.emplace(identity_of(folder), number);
    if (is_new) continue;
    throw UserError(
        {.what = fmt::format("jobs {} and {} have the same folder, {}", owner->second, number,
                             folder.string()),
         .where = "hydra.sweep.subdir",
         .fix = "put ${hydra.job.num} in it, or take the swept keys out of exclude_keys"});
  }
}

/// If the folder that `key` names is the same for some jobs, gives each a subfolder of it. Returns
/// whether it did.
bool separate(std::string_view key, const std::vector<run::Recipe>& recipes,
              std::vector<Job>& jobs) {
  std::set<fs::path> seen;
  std::map<size_t, std::string> named;
  for (size_t number = 0; number < jobs.size(); ++number) {
    const Value* folder = recipes[number].config.find(key);
    if (folder == nullptr || folder->is_null()) continue;
    named[number] = to_text(*folder);
    seen.insert(identity_of(recipes[number].run_folder / named[number]));
  }
  if (seen.size() == named.size()) return false;
  for (const auto& [number, folder] : named) {
    Value& config = jobs[number].config;
    const std::string subfolder = SweepOptions::declare(config::Reader(config)).subfolder;
    config.set(key, Value(config::escape_interpolations(fmt::format("{}/{}", folder, subfolder))));
  }
  return true;
}

void set_sweep_folder(std::vector<Job>& jobs, const std::string& folder) {
  for (Job& job : jobs) job.config.set(kSweepFolder, Value(config::escape_interpolations(folder)));
}

bool names_sweep_folder(const Job& job) {
  const Value* given = job.config.find(kSweepFolder);
  return given != nullptr && !given->origin().empty() && !given->is_null();
}

/// Points the jobs that ran before at their folders. Returns whether any job's folder changed.
bool move_to_earlier_folders(const std::vector<run::Recipe>& recipes,
                             const std::vector<std::string>& keys, bool is_default,
                             std::vector<Job>& jobs) {
  std::vector<JobPlace> planned;
  planned.reserve(jobs.size());
  for (const Job& job : jobs) {
    const SweepOptions options = SweepOptions::declare(config::Reader(job.config));
    planned.push_back({options.folder.value_or(""), options.subfolder});
  }
  const std::vector<JobPlace> places = reuse_earlier_jobs(planned, recipes, keys, is_default);
  for (size_t number = 0; number < jobs.size(); ++number) {
    if (places[number] == planned[number]) continue;
    Value& config = jobs[number].config;
    config.set(kSweepFolder, Value(config::escape_interpolations(places[number].folder.string())));
    config.set("hydra.sweep.subdir",
               Value(config::escape_interpolations(places[number].subfolder)));
  }
  return places != planned;
}

}  // namespace

SweepOptions SweepOptions::declare(const config::Reader& reader) {
  config::Section sweep = reader.section("hydra.sweep").incidental();
  return {
      .folder = sweep.paths().optional<std::string>(
          "dir",
          "A sweep's folder. By default multirun/CONFIG_NAME-DIGEST, the same for the same sweep."),
      .subfolder = sweep.option<std::string>("subdir", "${hydra.job.num}",
                                             "A job's folder, inside the sweep's."),
  };
}

std::string short_digest(std::string_view text) {
  return fmt::format("{:08x}", RandomKey(0).child(text).bits() >> 32U);
}

std::vector<Job> with_sweep_folder(std::vector<Job> jobs, const std::string& config_name,
                                   const Catalog& catalog) {
  if (names_sweep_folder(jobs.front())) return jobs;

  // A job is known by the folder that it would have as a run of its own, and by its swept values.
  set_sweep_folder(jobs, run::default_folder("multirun", config_name, "DIGEST"));
  const std::vector<size_t> places = swept_places(jobs);
  std::string identity;
  for (const Job& job : jobs) {
    Value alone = job.config;
    alone.find("hydra.run")->erase("dir");
    identity += to_text(*run::with_run_folder(alone, config_name, catalog).find("hydra.run.dir"));
    for (const size_t place : places) identity += ' ' + job.overrides[place] + ' ';
  }
  set_sweep_folder(jobs, run::default_folder("multirun", config_name, short_digest(identity)));
  return jobs;
}

SweepPlan plan_sweep(const std::vector<Job>& composed, const std::string& config_name,
                     const Catalog& catalog) {
  std::vector<Job> jobs = with_sweep_folder(composed, config_name, catalog);
  std::vector<run::Recipe> recipes = read_all(jobs, config_name, catalog);
  require_own_run_folders(recipes);

  SweepPlan plan{.folder = *SweepOptions::declare(config::Reader(jobs.front().config)).folder};
  const std::vector<size_t> places = swept_places(jobs);
  for (const size_t place : places) {
    plan.keys.push_back(config::parse_override(jobs.front().overrides[place]).target());
  }
  if (move_to_earlier_folders(recipes, plan.keys, !names_sweep_folder(composed.front()), jobs)) {
    recipes = read_all(jobs, config_name, catalog);
  }
  const bool moved_saves = separate("checkpoint.save_dir", recipes, jobs);
  const bool moved_events = separate("common.tensorboard_logdir", recipes, jobs);
  if (moved_saves || moved_events) recipes = read_all(jobs, config_name, catalog);

  for (run::Recipe& recipe : recipes) {
    SweepJob& job = plan.jobs.emplace_back(SweepJob{std::move(recipe)});
    for (const size_t place : places) {
      job.values.push_back(config::parse_override(job.recipe.overrides[place]).value);
    }
  }
  return plan;
}

}  // namespace fairtrain::sweep
