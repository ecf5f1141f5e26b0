#include "fairtrain/train/signals.h"

#include <algorithm>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/stop_signal.h"

namespace fairtrain::train {
namespace {

constexpr std::string_view kClock = "clock";
constexpr std::string_view kFailed = "ranks_failed";

std::string vote_name(int signal) { return "signal_" + std::to_string(signal); }

}  // namespace

std::vector<std::string> Signals::with_votes(std::vector<std::string> names) {
  names.emplace_back(kClock);
  names.emplace_back(kFailed);
  for (const int signal : kStopSignals) names.push_back(vote_name(signal));
  return names;
}

void Signals::vote(Tally& tally) const {
  if (group_.leads()) tally.add(kClock, clock_.seconds());
  if (failed_here()) tally.add(kFailed, 1);
  if (const int signal = requested_stop()) tally.add(vote_name(signal), 1);
}

void Signals::count_votes(const report::Totals& totals) {
  seconds_ = totals[kClock];
  failed_ = totals[kFailed] > 0;
  for (const int signal : kStopSignals) {
    if (stop_signal_ == 0 && totals[vote_name(signal)] > 0) stop_signal_ = signal;
  }
}

void Signals::guard(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    if (failed_here()) {
      log::notice("while stopping: {}", describe_failure(error).message);
    } else {
      error_ = std::current_exception();
    }
  }
}

void Signals::count_errors() {
  const auto answers = group_.gather_text("the count of errors", failed_here() ? "failed" : "");
  failed_ = std::ranges::count(answers, "failed") > 0;
}

void Signals::rethrow_error() const {
  if (failed_here()) std::rethrow_exception(error_);
}

}  // namespace fairtrain::train
