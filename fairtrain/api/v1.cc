#include "fairtrain/api/v1.h"

#include "fairtrain/app/catalog.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/base/child.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/version.h"
#include "fairtrain/config/hydra/interpolation.h"
#include "fairtrain/config/hydra/override.h"
#include "fairtrain/inference/transcriber.h"
#include "fairtrain/run/recipe.h"

namespace fairtrain::v1 {
namespace {

namespace fs = std::filesystem;

/// Calls `body`, and turns whatever it throws into the one public exception.
template <class Body>
auto guarded(const Body& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    const Failure failure = describe_failure(error);
    throw Error(failure.message, failure.status);
  }
}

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

std::unique_ptr<inference::Transcriber> open_transcriber(const std::string& model,
                                                         std::vector<std::string> words) {
  inference::TranscriberFlags flags;
  std::string user_dir;
  CommandLine line("fairtrain-transcribe", "", "");
  flags.declare(line);
  app::declare_user_dir(line, user_dir);
  words.insert(words.begin(), "fairtrain-transcribe");
  words.insert(words.end(), {"--", model});
  if (!line.parse(words)) throw UserError({.what = "--help and --version load no model"});
  return inference::Transcriber::open(flags, app::with_plugins(app::builtin_catalog(), user_dir));
}

}  // namespace

std::string version() { return std::string(fairtrain::version()); }

struct Job::State {
  config::Request request;
  run::Recipe recipe;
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
  return guarded([&] {
    const config::Request& request = state_->request;
    std::vector<std::string> argv{installation_folder() / "bin/fairtrain-train", "--config-dir",
                                  request.config_dir, "--config-name", request.config_name};
    argv.insert(argv.end(), request.overrides.begin(), request.overrides.end());
    // The program composes again, and a folder named by ${now:...} would come out differently.
    const config::Value folder(config::escape_interpolations(run_folder().string()));
    argv.push_back("hydra.run.dir=" + config::to_override_text(folder));
    return run_program(argv);
  });
}

struct Transcriber::State {
  std::unique_ptr<const inference::Transcriber> transcriber;
};

Transcriber::Transcriber(const std::string& model, const std::vector<std::string>& flags)
    : state_(guarded([&] {
        log::set_console(log::Console::kStderr);
        return std::make_shared<const State>(State{open_transcriber(model, flags)});
      })) {}

Transcript Transcriber::transcribe(const fs::path& audio) const {
  return guarded([&] {
    Transcript result;
    const auto take = [&](int64_t, const decode::Transcript& transcript) {
      result.text = transcript.text();
      for (const decode::TimedWord& word : transcript.words) {
        result.words.push_back({word.text, word.start_seconds, word.end_seconds});
      }
    };
    state_->transcriber->run({
        .count = 1,
        .files = [&](int64_t) { return state_->transcriber->files_of(audio); },
        .take = take,
        .fail = [](const UserError& error) { throw error; },
        .show_progress = [](double) {},
    });
    return result;
  });
}

}  // namespace fairtrain::v1
