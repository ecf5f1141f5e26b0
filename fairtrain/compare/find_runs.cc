#include "fairtrain/compare/find_runs.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <set>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/compare/history.h"
#include "fairtrain/compare/options.h"

namespace fairtrain::compare {
namespace {

namespace fs = std::filesystem;

/// Deep enough for PROJECT/multirun/DATE/TIME/JOB/checkpoints. It bounds a search of a whole disk.
constexpr int kDeepestRun = 6;

/// A path that is equal for two spellings of one folder.
fs::path identity_of(const fs::path& folder) {
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(folder, error);
  return error ? folder : resolved;
}

bool has_metrics(const fs::path& folder) { return is_file(folder / kMetricsName); }

RunFiles run_in(const fs::path& folder) {
  RunFiles run{.folder = folder, .options = read_options(folder)};
  const fs::path save_dir = option_text(run.options, "checkpoint.save_dir", "checkpoints");
  run.save_folder = folder / save_dir;
  if (save_dir.is_relative() && has_metrics(run.save_folder)) return run;
  // An absolute save_dir is out of date once the run has been moved or copied.
  if (has_metrics(folder)) {
    run.save_folder = folder;
  } else if (!has_metrics(run.save_folder) && has_metrics(folder / save_dir.filename())) {
    run.save_folder = folder / save_dir.filename();
  }
  return run;
}

/// The run that saves into `save_folder`, whose config may lie in a folder above.
RunFiles run_saving_in(const fs::path& save_folder) {
  const fs::path identity = identity_of(save_folder);
  fs::path typed = save_folder;
  for (fs::path above = identity; above.has_relative_path();) {
    above = above.parent_path();
    typed = (typed / "..").lexically_normal();
    if (!typed.has_filename()) typed = typed.parent_path();
    if (!is_file(above / kConfigName)) continue;
    RunFiles run = run_in(identity_of(typed) == above ? typed : above);
    if (identity_of(run.save_folder) == identity) return run;
    break;
  }
  return {.folder = save_folder, .save_folder = save_folder};
}

std::optional<RunFiles> run_at(const fs::path& folder) {
  if (is_file(folder / kConfigName)) return run_in(folder);
  if (has_metrics(folder)) return run_saving_in(folder);
  return std::nullopt;
}

/// Those that are not hidden, with job 2 before job 10.
std::vector<fs::path> subfolders_of(const fs::path& folder) {
  std::vector<fs::path> subfolders;
  std::error_code error, unknown;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path name = entry.path().filename();
    if (!entry.is_directory(unknown) || name.native().starts_with('.')) continue;
    subfolders.push_back(folder == "." ? name : entry.path());
  }
  if (error) log::notice("cannot look into {}: {}", folder.string(), error.message());
  std::ranges::sort(subfolders, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return subfolders;
}

/// Goes level by level, so that a run which is also behind a link is named by its shortest path.
std::vector<RunFiles> runs_below(const fs::path& top) {
  std::vector<RunFiles> runs;
  std::set<fs::path> visited{identity_of(top)};
  std::vector<fs::path> level{top};
  for (int depth = 0; depth < kDeepestRun; ++depth) {
    for (const fs::path& parent : std::exchange(level, {})) {
      for (const fs::path& folder : subfolders_of(parent)) {
        if (!visited.insert(identity_of(folder)).second) continue;
        level.push_back(folder);
        std::optional<RunFiles> run = run_at(folder);
        if (!run) continue;
        visited.insert(identity_of(run->save_folder));
        runs.push_back(std::move(*run));
      }
    }
  }
  return runs;
}

std::vector<RunFiles> runs_named_by(fs::path path) {
  if (!path.has_filename()) path = path.parent_path();
  std::error_code unknown;
  if (!fs::is_directory(path, unknown)) return {};
  if (std::optional<RunFiles> run = run_at(path)) return {std::move(*run)};
  return runs_below(path);
}

Problem why_no_run(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  const std::string fix = "name the folder of a run or a sweep, or one that holds some";
  if (error) return {fmt::format("cannot open the folder: {}", error.message()), path, fix};
  if (!fs::is_directory(status)) return {"this is a file, not a folder", path, fix};
  return {fmt::format("found no run: no {} or {} here, or up to {} folders down", kConfigName,
                      kMetricsName, kDeepestRun),
          path, fix};
}

/// A save_dir outside its run's folder may be found a second time, without the config.
void remove_repeats(std::vector<RunFiles>& runs) {
  std::set<fs::path> seen;
  for (const RunFiles& run : runs) {
    const fs::path save_folder = identity_of(run.save_folder);
    if (save_folder != identity_of(run.folder)) seen.insert(save_folder);
  }
  std::vector<RunFiles> kept;
  for (RunFiles& run : runs) {
    if (seen.insert(identity_of(run.folder)).second) kept.push_back(std::move(run));
  }
  runs = std::move(kept);
}

}  // namespace

std::vector<RunFiles> find_runs(const std::vector<std::string>& paths) {
  std::vector<RunFiles> runs;
  std::vector<Problem> problems;
  for (const std::string& path : paths) {
    std::vector<RunFiles> found = runs_named_by(path);
    if (found.empty()) problems.push_back(why_no_run(path));
    std::ranges::move(found, std::back_inserter(runs));
  }
  if (!problems.empty()) throw UserError::all(std::move(problems));
  remove_repeats(runs);
  return runs;
}

}  // namespace fairtrain::compare
