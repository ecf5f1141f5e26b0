// The part of v1.h that trains.

#include "fairtrain/api/guarded.h"
#include "fairtrain/app/catalog.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/base/child.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/base/version.h"
#include "fairtrain/config/hydra/interpolation.h"
#include "fairtrain/config/hydra/override.h"
#include "fairtrain/run/recipe.h"

namespace fairtrain::v1 {
namespace {

namespace fs = std::filesystem;

run::Recipe read_recipe(const config::Request& request) {
  const config::Jobs composed = config::compose_jobs(request, /*multirun=*/false);
  if (composed.multirun) {
    throw UserError({.what = "a Job is one run, and this config is a sweep",
                     .where = "hydra.mode",
                     .fix = "make a Job for each of its runs"});
  }
  return run::Recipe::read(composed.jobs.front(), request.config_name,
                           app::with_plugins(app::builtin_catalog(), composed.jobs));
}

}  // namespace

std::string version() { return std::string(fairtrain::version()); }

struct Job::State {
  config::Request request;
  run::Recipe recipe;

  std::vector<std::string> command() const {
    std::vector<std::string> argv{installation_folder() / "bin/fairtrain-train", "--config-dir",
                                  request.config_dir, "--config-name", request.config_name};
    argv.insert(argv.end(), request.overrides.begin(), request.overrides.end());
    // The program composes again, and a folder named by ${now:...} would come out differently.
    const config::Value folder(config::escape_interpolations(recipe.run_folder.string()));
    argv.push_back("hydra.run.dir=" + config::to_override_text(folder));
    return argv;
  }
};

Job::Job(const fs::path& config_dir, const std::string& config_name,
         const std::vector<std::string>& overrides)
    : state_(guarded([&] {
        const config::Request request{config_dir, config_name, overrides};
        return std::make_shared<const State>(State{request, read_recipe(request)});
      })) {}

std::string Job::to_json() const { return config::to_json(state_->recipe.config); }

fs::path Job::run_folder() const { return state_->recipe.run_folder; }

fs::path Job::checkpoint_folder() const { return state_->recipe.save_folder(); }

int Job::train() const {
  return guarded([&] { return run_program(state_->command()); });
}

void Job::train_or_throw() const {
  std::string errors;
  const int status = guarded([&] { return run_program(state_->command(), &errors); });
  if (status == 0) return;
  const size_t first = ('\n' + errors).find("\nerror: ");
  if (first != std::string::npos)
    throw Error(printable(trim(errors.substr(first)), "\t\n"), status);
  throw Error(fmt::format("the run ended early, with exit status {}. Training again resumes it "
                          "from its last checkpoint",
                          status),
              status);
}

}  // namespace fairtrain::v1
