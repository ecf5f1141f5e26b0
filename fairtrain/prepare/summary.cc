#include "fairtrain/prepare/summary.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/printable.h"
#include "fairtrain/report/progress_bar.h"

namespace fairtrain::prepare {
namespace {

/// Where each bin of the histogram begins.
constexpr std::array kLeastSeconds{0, 1, 2, 4, 6, 8, 10, 15, 20, 30, 60};

std::string histogram(const std::vector<size_t>& counts) {
  constexpr size_t kLongestBar = 40;
  std::string rows = fmt::format("{:<12} {:>10}\n", "length", "utterances");
  for (size_t bin = 0; bin < counts.size(); ++bin) {
    const std::string range =
        bin + 1 < kLeastSeconds.size()
            ? fmt::format("{}-{} s", kLeastSeconds[bin], kLeastSeconds[bin + 1])
            : fmt::format("over {} s", kLeastSeconds[bin]);
    const size_t most = std::ranges::max(counts);
    const std::string bar((counts[bin] * kLongestBar + most - 1) / most, '#');
    rows += fmt::format("{:<12} {:>10}{}{}\n", range, counts[bin], bar.empty() ? "" : " ", bar);
  }
  return rows;
}

std::string audio_forms(const std::map<int64_t, int64_t>& by_rate, int64_t not_mono) {
  std::vector<std::string> parts;
  parts.reserve(by_rate.size() + 1);
  for (const auto& [rate, count] : by_rate)
    parts.push_back(fmt::format("{} at {} Hz", count, rate));
  if (not_mono > 0) parts.push_back(fmt::format("{} with several channels", not_mono));
  return parts.empty() ? "" : fmt::format("audio: {}\n", fmt::join(parts, ", "));
}

}  // namespace

void Summary::add(const std::string& subset, std::span<const Utterance> utterances) {
  if (subsets_.empty() || subsets_.back().name != subset) subsets_.push_back({.name = subset});
  Subset& sums = subsets_.back();
  for (const Utterance& utterance : utterances) {
    ++sums.utterances;
    sums.seconds += utterance.seconds();
    if (!utterance.speaker.empty()) sums.speakers.insert(utterance.speaker);
    const size_t bin = std::ranges::count_if(
        kLeastSeconds, [&](int least) { return least > 0 && least <= utterance.seconds(); });
    by_length_.resize(std::max(by_length_.size(), bin + 1));
    ++by_length_[bin];
    ++by_rate_[utterance.header.sample_rate];
    if (utterance.header.channels > 1) ++not_mono_;
  }
}

std::string Summary::text() const {
  std::string sizes = fmt::format("{:<12} {:>10} {:>9} {:>11} {:>9}\n", "subset", "utterances",
                                  "hours", "time", "speakers");
  for (const Subset& one : subsets_) {
    sizes += fmt::format("{:<12} {:>10} {:>9.2f} {:>11} {:>9}\n", printable(one.name),
                         one.utterances, one.seconds / 3600, report::clock_time(one.seconds),
                         one.speakers.empty() ? "unknown" : std::to_string(one.speakers.size()));
  }
  return fmt::format("{}\n{}\n{}", sizes, histogram(by_length_), audio_forms(by_rate_, not_mono_));
}

std::string list_omissions(std::span<const Omission> omissions, size_t most) {
  std::map<std::string_view, std::vector<const Omission*>> by_reason;
  for (const Omission& omission : omissions) by_reason[omission.reason].push_back(&omission);
  std::string text;
  for (const auto& [reason, all] : by_reason) {
    text += fmt::format("{}: {}\n", reason, all.size());
    for (const Omission* one : std::span(all).first(std::min(most, all.size()))) {
      text += fmt::format("  {}{}{}\n", printable(one->where), one->detail.empty() ? "" : ": ",
                          printable(shortened(one->detail, 500)));
    }
    if (all.size() > most) text += fmt::format("  and {} more\n", all.size() - most);
  }
  return text;
}

}  // namespace fairtrain::prepare
