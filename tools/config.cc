// fairtrain-config: shows the config that a command line composes.

#include "fairtrain/base/command_line.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/config/hydra/compose.h"

namespace {

using namespace fairtrain;

int run_command(const std::vector<std::string>& argv) {
  config::Request request;
  std::string config_dir = ".";
  bool resolve = false;
  bool multirun = false;

  CommandLine line("fairtrain-config",
                   "Shows the config that Hydra's rules compose from YAML files and overrides.",
                   "fairtrain-config compose --config-dir configs/finetune --config-name base \\\n"
                   "      --multirun model.mask_prob=0.5,0.65 task.data=/data/train");
  CommandLine compose = line.subcommand("compose", "Print each job's config as a line of JSON.");
  compose.option("--config-dir,--config-path", config_dir, "Folder of the YAML files.");
  compose.option("--config-name", request.config_name, "The main file, less '.yaml'.",
                 CommandLine::Need::kRequired);
  compose.flag("--resolve", resolve, "Replace each ${...} by its value.");
  compose.flag("-m,--multirun", multirun, "Expand sweeps, such as KEY=1,2, into jobs.");
  compose.option("overrides", request.overrides, "KEY=VALUE, +KEY=VALUE, ++KEY=VALUE or ~KEY.");
  const CommandLine folder = line.subcommand(
      "folder", "Print the folder with the bundled configs/, sample/ and examples/.");
  if (!line.parse(argv)) return 0;
  if (folder.chosen()) {
    fmt::print("{}\n", (installation_folder() / "share/fairtrain").string());
    return 0;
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
  return run_main([&] { return run_command({argv, argv + argc}); });
}
