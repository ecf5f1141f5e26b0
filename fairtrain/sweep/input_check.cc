#include "fairtrain/sweep/input_check.h"

#include <thread>

#include "fairtrain/base/child.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/stop_signal.h"
#include "fairtrain/run/training.h"

namespace fairtrain::sweep {
namespace {

/// The options that decide what a job reads, as text. The job's save folder is included if it
/// exists, since the job may resume from it.
std::string inputs_of(const run::Recipe& recipe) {
  std::string inputs;
  for (const char* group : {"task", "dataset", "model", "criterion", "checkpoint"}) {
    config::Value options = *recipe.config.find(group);
    options.erase("save_dir");
    inputs += to_json(options);
  }
  if (std::error_code ignored; std::filesystem::exists(recipe.save_folder(), ignored)) {
    inputs += recipe.save_folder().string();
  }
  return inputs;
}

bool has_bad_inputs(const run::Recipe& recipe) {
  Child reader([&](const Channel& /*sweep*/) {
    log::set_console(log::Console::kSilent);
    // The check runs as a single rank for that rank's watchdog, so a file system that hangs does
    // not hang the sweep.
    const distributed::LaunchOptions alone{
        .world_size = 1,
        .heartbeat_timeout_seconds = recipe.options.launch.heartbeat_timeout_seconds};
    return distributed::launch(alone, {.force_cpu = true}, [&](distributed::Group& group) {
      run::check_inputs(recipe, group);
      return 0;
    });
  });
  while (!reader.exit()) {
    if (requested_stop() != 0) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return reader.exit().value_or(Exit{}).status == kExitBadInput;
}

}  // namespace

bool InputCheck::refuses(const run::Recipe& recipe) {
  const auto [verdict, is_new] = refused_.try_emplace(inputs_of(recipe));
  if (is_new) verdict->second = has_bad_inputs(recipe);
  return verdict->second;
}

}  // namespace fairtrain::sweep
