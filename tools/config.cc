// fairtrain-config: shows the config that a command line composes.

#include <CLI/CLI.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/version.h"
#include "fairtrain/config/compose.h"

namespace {

using namespace fairtrain;

constexpr const char* kExample = R"(Example:
  fairtrain-config compose --config-dir configs/finetune --config-name base \
      --multirun model.mask_prob=0.5,0.65 task.data=/data/train)";

int run(int argc, char** argv) {
  config::Request request;
  std::string config_dir = ".";
  bool resolve = false;
  bool multirun = false;

  CLI::App app("Shows the config that Hydra's rules compose from YAML files and overrides.",
               "fairtrain-config");
  app.set_version_flag("--version", fmt::format("fairtrain-config {}", version()));
  app.footer(kExample)->require_subcommand(1);
  CLI::App* compose = app.add_subcommand("compose", "Print each job's config as a line of JSON.");
  compose->add_option("--config-dir,--config-path", config_dir, "Folder of the YAML files.");
  compose->add_option("--config-name", request.config_name, "The main file, less '.yaml'.")
      ->required();
  compose->add_flag("--resolve", resolve, "Replace each ${...} by its value.");
  compose->add_flag("-m,--multirun", multirun, "Expand sweeps, such as KEY=1,2, into jobs.");
  compose->add_option("overrides", request.overrides,
                      "KEY=VALUE, +KEY=VALUE, ++KEY=VALUE or ~KEY.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    throw UserError({.what = error.what(), .fix = "see fairtrain-config compose --help"});
  }
  request.config_dir = config_dir;
  log::set_console(log::Console::kStderr);

  // Nothing is printed unless every job is good.
  constexpr auto kDialect = config::Dialect::kHydra;
  std::string lines;
  for (const config::Job& job : config::compose_jobs(request, multirun, kDialect).jobs) {
    lines += to_json(config::printable_job(job.config, resolve, kDialect)) + '\n';
  }
  fmt::print("{}", lines);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  return run_main([&] { return run(argc, argv); });
}
