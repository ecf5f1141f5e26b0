#include "fairtrain/app/commands.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/app/train_arguments.h"
#include "fairtrain/run/ranks.h"
#include "fairtrain/sweep/sweep.h"
#include "fairtrain/tuning/examiner.h"
#include "fairtrain/tuning/op_table.h"

namespace fairtrain::app {

int train_command(const std::vector<std::string>& argv, const Catalog& builtin) {
  if (argv.size() == 2 && argv[1] == tuning::kExaminerFlag) {
    return tuning::run_examiner(tuning::builtin_op_table());
  }
  // A plug-in's options are flags too, so one that the command names is loaded first.
  const Catalog named = with_plugins(builtin, user_dir_in(argv));
  const auto arguments =
      TrainArguments::parse(argv, run::declarations_of(named, sweep::SweepOptions::declare));
  if (!arguments) return 0;
  const std::string& name = arguments->request.config_name;
  const config::Jobs composed = config::compose_jobs(arguments->request, arguments->multirun);

  const Catalog catalog = with_plugins(named, composed.jobs);
  if (arguments->print_config) {
    std::string text;
    for (const config::Job& job : composed.multirun
                                      ? sweep::with_sweep_folder(composed.jobs, name, catalog)
                                      : composed.jobs) {
      if (!text.empty()) text += "---\n";
      text += to_yaml(config::printable_job(run::with_run_folder(job.config, name, catalog),
                                            arguments->resolve));
    }
    fmt::print("{}", text);
    return 0;
  }

  const auto train = [&](const run::Recipe& recipe) {
    return run::start_ranks(recipe, arguments->local_rank);
  };
  if (composed.multirun)
    return sweep::run_sweep(sweep::plan_sweep(composed.jobs, name, catalog), train);
  return train(run::Recipe::read(composed.jobs.front(), name, catalog));
}

}  // namespace fairtrain::app
