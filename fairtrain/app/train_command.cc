#include "fairtrain/app/catalog.h"
#include "fairtrain/app/commands.h"
#include "fairtrain/app/training.h"
#include "fairtrain/base/command_line.h"

namespace fairtrain::app {

int train_command(const std::vector<std::string>& argv) {
  config::Request request;
  std::string config_dir = ".", show;
  bool resolve = false;
  int64_t local_rank = -1;
  CommandLine line("fairtrain-train", "Trains a model. The same command again resumes the run.",
                   "fairtrain-train --config-dir configs/finetune --config-name base \\\n"
                   "      task.data=/data/manifests model.w2v_path=wav2vec_small.pt");
  line.option("--config-dir,--config-path", config_dir, "Folder of the YAML files.");
  line.option("--config-name", request.config_name, "The main file, less '.yaml'.",
              CommandLine::Need::kRequired);
  line.option("--cfg", show, "With 'job': print the composed config, and do not train.");
  line.flag("--resolve", resolve, "With --cfg: replace each ${...} by its value.");
  line.option("--local-rank,--local_rank", local_rank, "Set by torch.distributed.launch.");
  line.option("overrides", request.overrides, "KEY=VALUE, +KEY=VALUE, ++KEY=VALUE or ~KEY.");
  if (!line.parse(argv)) return 0;
  request.config_dir = config_dir;

  const config::Job job{request.overrides, config::compose_job(request)};
  if (!show.empty()) {
    if (show != "job") {
      throw UserError(
          {.what = fmt::format("--cfg cannot show '{}'", show), .fix = "use --cfg job"});
    }
    fmt::print("{}", to_yaml(config::printable_job(job.config, resolve)));
    return 0;
  }

  const Recipe recipe = Recipe::read(job, request.config_name, builtin_catalog());
  distributed::Process process{.argv = argv, .force_cpu = recipe.options.common.force_cpu};
  if (local_rank >= 0) process.local_rank = static_cast<int>(local_rank);
  return distributed::launch(recipe.options.launch, process, [&](distributed::Group& group) {
    return run_training(recipe, group);
  });
}

}  // namespace fairtrain::app
