#include "fairtrain/tuning/isolated_trials.h"

#include <algorithm>

#include "fairtrain/base/error.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/base/stop_signal.h"
#include "fairtrain/distributed/join/record.h"
#include "fairtrain/tuning/examiner.h"

namespace fairtrain::tuning {
namespace {

constexpr Seconds kPollInterval{0.05};
constexpr int kRoundsToJudgeSpeed = 9;

/// Whether the examiner was killed from outside: by a user, a scheduler or the OOM killer.
bool ended_from_outside(const Exit& exit) {
  return exit.signal == SIGKILL || exit.signal == SIGHUP ||
         std::ranges::count(kStopSignals, exit.signal) > 0;
}

}  // namespace

Finding IsolatedTrials::run(const Trial& trial) {
  if (requested_stop() != 0) return {.reason = "the check was stopped"};
  if (!examiner_ && obstacle_.empty()) start();
  if (!examiner_) return {.reason = "the check could not start: " + obstacle_};

  const std::optional<std::string> answer =
      ask(distributed::record::encode(trial), site_.time_per_trial);
  std::optional<Finding> finding = distributed::record::decode<Finding>(answer.value_or(""));
  if (!finding) finding = explain_silence(site_.time_per_trial);
  if (finding->rules_out()) examiner_.reset();
  return *finding;
}

void IsolatedTrials::start() {
  try {
    examiner_.emplace(site_.examiner);
  } catch (const RunError& error) {
    obstacle_ = error.problems().front().what;
    return;
  }
  const Setup setup{.gpu = site_.device.is_cpu() ? -1 : site_.device.index(),
                    .timing_rounds = site_.judges_speed ? kRoundsToJudgeSpeed : 1};
  const std::optional<std::string> answer =
      ask(distributed::record::encode(setup), site_.time_to_start);
  if (answer == kReady) return;
  obstacle_ = answer ? *answer : explain_silence(site_.time_to_start).reason;
  examiner_.reset();
}

/// Empty if the examiner ends, the time is up or a stop signal comes before the answer.
std::optional<std::string> IsolatedTrials::ask(const std::string& question, Seconds patience) {
  const Channel& channel = examiner_->channel();
  channel.send(question);
  const Deadline deadline(patience);
  while (!examiner_->exit() && !deadline.passed() && requested_stop() == 0) {
    pulse::beat();
    if (auto answer = channel.receive(kPollInterval)) return answer;
  }
  return channel.receive(Seconds(0));
}

Finding IsolatedTrials::explain_silence(Seconds patience) {
  if (requested_stop() != 0) return {.reason = "the check was stopped"};
  const std::optional<Exit>& exit = examiner_->exit();
  if (!exit) {
    return {.outcome = Outcome::kFailed,
            .reason = fmt::format("it did not finish in {:g} s", patience.count())};
  }
  if (ended_from_outside(*exit)) return {.reason = "the check's process " + exit->describe()};
  return {.outcome = Outcome::kFailed, .reason = "it crashed: its process " + exit->describe()};
}

}  // namespace fairtrain::tuning
