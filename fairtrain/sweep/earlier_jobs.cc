#include "fairtrain/sweep/earlier_jobs.h"

#include <algorithm>
#include <limits>
#include <set>

#include "fairtrain/base/files.h"
#include "fairtrain/config/convert.h"
#include "fairtrain/sweep/job_note.h"

namespace fairtrain::sweep {
namespace {

namespace fs = std::filesystem;
using config::Value;

struct EarlierJob {
  JobPlace place;
  Value config;
  fs::path save_dir;  ///< Its checkpoint.save_dir.
  std::string experiment;
};

/// The folder's entries, sorted. Empty if it cannot be read.
std::set<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

void add_jobs_in(const fs::path& sweep, std::vector<EarlierJob>& jobs) {
  for (const fs::path& folder : entries_of(sweep)) {
    const fs::path file = folder / ".hydra/config.yaml";
    if (!is_file(file)) continue;
    try {
      const Value config = config::parse_yaml(read_file(file), file.string());
      const Value* save_dir = config.find("checkpoint.save_dir");
      if (save_dir == nullptr) continue;
      jobs.push_back({.place = {sweep, folder.filename().string()},
                      .config = config,
                      .save_dir = to_text(*save_dir),
                      .experiment = JobNote::experiment_in(folder / to_text(*save_dir))});
    } catch (const UserError&) {
      continue;  // A damaged folder offers nothing to reuse.
    }
  }
}

/// The jobs that ran in `sweep`, followed, if that is a default folder, by those of the same
/// config's other sweeps.
std::vector<EarlierJob> find_earlier_jobs(const fs::path& sweep, bool is_default) {
  std::vector<EarlierJob> jobs;
  add_jobs_in(sweep, jobs);
  if (!is_default) return jobs;
  const auto without_digest = [](const fs::path& folder) {
    return folder.string().substr(0, folder.string().rfind('-'));
  };
  for (const fs::path& other : entries_of(sweep.parent_path())) {
    if (other != sweep && without_digest(other) == without_digest(sweep)) add_jobs_in(other, jobs);
  }
  return jobs;
}

int64_t limit_in(const Value& config, std::string_view key) {
  const Value* value = config.find(key);
  const int64_t* limit = value != nullptr ? value->get<int64_t>() : nullptr;
  return limit != nullptr && *limit > 0 ? *limit : std::numeric_limits<int64_t>::max();
}

/// Whether the job would continue `earlier`. The earlier job must have the same values of `keys`,
/// and the same limits on updates and epochs or, if `may_extend`, lower ones.
bool continues(const run::Recipe& recipe, const EarlierJob& earlier,
               const std::vector<std::string>& keys, bool may_extend) {
  if (earlier.experiment != recipe.digest) return false;
  const fs::path save_dir = recipe.options.save.folder;
  if (earlier.save_dir != save_dir && earlier.save_dir != save_dir / earlier.place.subfolder) {
    return false;
  }
  for (const char* key : {"optimization.max_update", "optimization.max_epoch"}) {
    const int64_t theirs = limit_in(earlier.config, key), ours = limit_in(recipe.config, key);
    if (may_extend ? theirs > ours : theirs != ours) return false;
  }
  return std::ranges::all_of(keys, [&](const std::string& key) {
    const Value* theirs = earlier.config.find(key);
    const Value* ours = recipe.config.find(key);
    return theirs == nullptr || ours == nullptr || config::equivalent(*theirs, *ours);
  });
}

/// Gives a free number to each new job whose planned number belongs to a job that ran before.
void renumber_new_jobs(std::vector<JobPlace>& places, const std::vector<bool>& ran_before) {
  std::set<std::string> reused, taken;
  for (size_t job = 0; job < places.size(); ++job) {
    taken.insert(places[job].subfolder);
    if (ran_before[job]) reused.insert(places[job].subfolder);
  }
  int64_t number = 0;
  for (size_t job = 0; job < places.size(); ++job) {
    JobPlace& place = places[job];
    if (ran_before[job] || !reused.contains(place.subfolder)) continue;
    std::error_code absent;
    do {
      place.subfolder = std::to_string(number++);
    } while (taken.contains(place.subfolder) || fs::exists(place.folder / place.subfolder, absent));
  }
}

}  // namespace

std::vector<JobPlace> reuse_earlier_jobs(std::vector<JobPlace> places,
                                         const std::vector<run::Recipe>& recipes,
                                         const std::vector<std::string>& keys, bool is_default) {
  std::vector<EarlierJob> earlier = find_earlier_jobs(places.front().folder, is_default);
  std::vector<bool> ran_before(places.size(), false);
  const auto take_first = [&](size_t job, const auto& fits) {
    const auto found = ran_before[job] ? earlier.end() : std::ranges::find_if(earlier, fits);
    if (found == earlier.end()) return;
    places[job] = found->place;
    ran_before[job] = true;
    earlier.erase(found);
  };
  for (const bool may_extend : {false, true}) {
    for (size_t job = 0; job < places.size(); ++job) {
      const run::Recipe& recipe = recipes[job];
      // Jobs that differ only in options such as max_update have the same digest.
      const bool has_twin = std::ranges::count(recipes, recipe.digest, &run::Recipe::digest) > 1;
      const std::vector<std::string> compared = has_twin ? keys : std::vector<std::string>();
      const auto fits = [&](const EarlierJob& other) {
        return continues(recipe, other, compared, may_extend);
      };
      take_first(job, [&](const EarlierJob& other) {
        return other.place == places[job] &&
               (has_twin ? fits(other) : other.experiment == recipe.digest);
      });
      take_first(job, fits);
    }
  }
  renumber_new_jobs(places, ran_before);
  return places;
}

}  // namespace fairtrain::sweep
