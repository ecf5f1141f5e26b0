#include "fairtrain/train/signals.h"

#include "fairtrain/base/stop_signal.h"

namespace fairtrain::train {
namespace {

constexpr std::string_view kClock = "clock";

std::string vote_name(int signal) { return "signal_" + std::to_string(signal); }

}  // namespace

std::vector<std::string> Signals::with_votes(std::vector<std::string> names) {
  names.emplace_back(kClock);
  for (const int signal : kStopSignals) names.push_back(vote_name(signal));
  return names;
}

void Signals::vote(Tally& tally) const {
  if (keeps_time_) tally.add(kClock, clock_.seconds());
  if (const int signal = requested_stop()) tally.add(vote_name(signal), 1);
}

void Signals::count_votes(const report::Totals& totals) {
  seconds_ = totals[kClock];
  for (const int signal : kStopSignals) {
    if (stop_signal_ == 0 && totals[vote_name(signal)] > 0) stop_signal_ = signal;
  }
}

}  // namespace fairtrain::train
