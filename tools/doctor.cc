#include "fairtrain/distributed/launch/doctor.h"

#include "fairtrain/base/command_line.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/tuning/options.h"
#include "fairtrain/tuning/survey.h"
#include "tools/fast_exit.h"

namespace fairtrain {
namespace {

config::Value read_overrides(const std::vector<std::string>& overrides) {
  config::Value config{config::Value::Map{}};
  for (const std::string& text : overrides) {
    const size_t key = text.find_first_not_of('+');
    const size_t equals = text.find('=');
    if (equals == std::string::npos || equals == key) {
      throw UserError({.what = fmt::format("cannot read '{}'", text),
                       .fix = "write KEY=VALUE, as for fairtrain-train"});
    }
    config::Value value = config::parse_yaml(text.substr(equals + 1), text);
    value.set_origin(text);
    config.set(text.substr(key, equals - key), std::move(value));
  }
  return config;
}

int run_command(const std::vector<std::string>& argv) {
  std::vector<std::string> overrides;
  int64_t local_rank = -1;
  CommandLine line(
      "fairtrain-doctor",
      "Checks this machine, or a cluster, for training. Start it as you would training.",
      "srun --nodes 2 --ntasks-per-node 8 fairtrain-doctor");
  line.option("--local-rank,--local_rank", local_rank, "Set by torch.distributed.launch.");
  line.option("overrides", overrides,
              "distributed_training.KEY=VALUE, common.cpu=true, or common.kernels=reference to try "
              "no kernel.");
  if (!line.parse(argv)) return 0;

  distributed::Process process;
  if (local_rank >= 0) process.local_rank = static_cast<int>(local_rank);
  const config::Reader reader(read_overrides(overrides));
  config::Section distributed_training = reader.section("distributed_training");
  const auto options = distributed::LaunchOptions::declare(distributed_training);
  config::Section common = reader.section("common");
  process.force_cpu = common.option("cpu", false, "Use no GPU.");
  const auto kernels = tuning::KernelOptions::declare(common);
  reader.finish();

  return distributed::run_doctor(options, process, [&](distributed::Group& group) {
    const c10::Device device = group.device();
    std::vector<tuning::Trial> trials;
    if (kernels.policy_on(device) == tuning::Policy::kChecked) {
      trials = tuning::usual_trials(device);
    }
    const auto site = tuning::Site::of(device, installation_folder() / "bin/fairtrain-train");
    return tuning::survey_kernels(trials, site, group);
  });
}

}  // namespace
}  // namespace fairtrain

int main(int argc, char** argv) {
  fairtrain::skip_library_teardown_at_exit();
  return fairtrain::run_main([&] { return fairtrain::run_command({argv, argv + argc}); });
}
