#include "fairtrain/distributed/doctor.h"

#include <CLI/CLI.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/base/version.h"

namespace fairtrain {
namespace {

constexpr const char* kExamples = R"(Examples:
  fairtrain-doctor
  fairtrain-doctor distributed_training.distributed_world_size=2
  torchrun --no-python --nproc-per-node 8 fairtrain-doctor
  srun --nodes 2 --ntasks-per-node 8 fairtrain-doctor)";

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

int run(int argc, char** argv) {
  distributed::Process process{.argv = {argv, argv + argc}};
  std::vector<std::string> overrides;
  CLI::App app{"Checks this machine, or a cluster, for training. Start it as you would training."};
  app.add_option("overrides", overrides, "distributed_training.KEY=VALUE, or common.cpu=true");
  app.add_option("--local-rank,--local_rank", process.local_rank, "Set by some launchers");
  app.set_version_flag("--version", fmt::format("fairtrain-doctor {}", version()));
  app.footer(kExamples);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadInput;
  }

  const config::Reader reader(read_overrides(overrides));
  config::Section distributed_training = reader.section("distributed_training");
  const auto options = distributed::LaunchOptions::declare(distributed_training);
  process.force_cpu = reader.section("common").option<bool>("cpu", false, "Use no GPU.");
  reader.finish();
  return distributed::run_doctor(options, process);
}

}  // namespace
}  // namespace fairtrain

int main(int argc, char** argv) {
  return fairtrain::run_main([&] { return fairtrain::run(argc, argv); });
}
