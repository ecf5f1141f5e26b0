#include "fairtrain/compare/command.h"

#include <unistd.h>

#include "fairtrain/base/command_line.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/compare/json.h"
#include "fairtrain/compare/page.h"
#include "fairtrain/compare/table.h"
#include "fairtrain/config/suggest.h"

namespace fairtrain::compare {
namespace {

namespace fs = std::filesystem;

/// The file to which `typed` leads. The page replaces it, so it must not be a folder or a device.
fs::path page_file(const std::string& typed) {
  const auto refusal = [&](std::string_view reason) {
    return UserError({.what = fmt::format("cannot write the page: {}", reason),
                      .where = "--html " + typed,
                      .fix = "name a file in a folder that you may write to, such as runs.html"});
  };
  std::error_code error;
  fs::path file = fs::weakly_canonical(fs::absolute(typed), error);
  if (error) throw refusal(error.message());
  if (fs::exists(file, error) && !is_file(file)) throw refusal("this is not a regular file");
  if (!fs::is_directory(file.parent_path(), error)) throw refusal("its folder does not exist");
  if (access(file.parent_path().c_str(), W_OK) != 0) throw refusal("its folder is read-only");
  return file;
}

/// Refuses a name that no run has validated with, unless none has validated at all.
void require_logged(std::string_view flag, const std::string& name, const std::vector<Run>& runs,
                    std::set<std::string> Run::* logged) {
  std::set<std::string> names;
  for (const Run& run : runs) names.insert((run.*logged).begin(), (run.*logged).end());
  if (name.empty() || names.empty() || names.contains(name)) return;
  throw UserError({.what = fmt::format("no run has a validation with the {} '{}'", flag, name),
                   .where = fmt::format("--{}", flag),
                   .fix = config::offer_choices(name, {names.begin(), names.end()})});
}

}  // namespace

int compare_command(const std::vector<std::string>& argv) {
  std::vector<std::string> paths;
  std::string html;
  ScoreChoice choice;
  bool json = false;

  CommandLine line("fairtrain-compare",
                   "Ranks runs by their best scores, and shows the options in which they differ.",
                   "fairtrain-compare outputs multirun/base-1a2b3c4d --html runs.html");
  line.option("runs", paths,
              "Folders: of a run, of its checkpoints, of a sweep, or with runs below them.",
              CommandLine::Need::kRequired);
  line.option("--html", html, "Also write the curves to this file, as a self-contained page.");
  line.flag("--json", json, "Print the tables as one JSON object.");
  line.option("--metric", choice.metric,
              "Rank by this. By default each run's checkpoint.best_checkpoint_metric.");
  line.option("--subset", choice.subset,
              "Rank on this. By default each run's first dataset.valid_subset.");
  line.flag("--maximize", choice.maximize,
            "A higher score is better. BLEU and accuracy are known to be.");
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);
  const fs::path page = html.empty() ? fs::path() : page_file(html);

  std::vector<Run> runs;
  for (RunFiles& files : find_runs(paths)) runs.push_back(Run::read(std::move(files), choice));
  require_logged("metric", choice.metric, runs, &Run::metrics);
  require_logged("subset", choice.subset, runs, &Run::subsets);

  const std::vector<Leaderboard> boards = rank_runs(std::move(runs));
  if (!page.empty()) write_file(page, as_page(boards));
  fmt::print("{}", json ? as_json(boards) : as_text(boards));
  return 0;
}

}  // namespace fairtrain::compare
