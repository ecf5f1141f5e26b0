#include "fairtrain/prepare/summary.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/report/progress_bar.h"

namespace fairtrain::prepare {
namespace {

std::string size_row(const std::string& name, std::span<const Utterance> subset) {
  double seconds = 0;
  std::set<std::string_view> speakers;
  for (const Utterance& utterance : subset) {
    seconds += utterance.seconds();
    speakers.insert(utterance.speaker);
  }
  speakers.erase("");
  return fmt::format("{:<12} {:>10} {:>9.2f} {:>11} {:>9}\n", name, subset.size(), seconds / 3600,
                     report::clock_time(seconds),
                     speakers.empty() ? "unknown" : std::to_string(speakers.size()));
}

std::string histogram(std::span<const std::vector<Utterance>> subsets) {
  constexpr std::array kLeastSeconds{0, 1, 2, 4, 6, 8, 10, 15, 20, 30, 60};
  constexpr size_t kLongestBar = 40;
  std::vector<size_t> counts;
  for (const std::vector<Utterance>& subset : subsets) {
    for (const Utterance& utterance : subset) {
      const size_t bin = std::ranges::count_if(
          kLeastSeconds, [&](int least) { return least > 0 && least <= utterance.seconds(); });
      counts.resize(std::max(counts.size(), bin + 1));
      ++counts[bin];
    }
  }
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

std::string audio_forms(std::span<const std::vector<Utterance>> subsets) {
  std::map<int64_t, int64_t> by_rate;
  int64_t not_mono = 0;
  for (const std::vector<Utterance>& subset : subsets) {
    for (const Utterance& utterance : subset) {
      ++by_rate[utterance.header.sample_rate];
      not_mono += utterance.header.channels > 1 ? 1 : 0;
    }
  }
  std::vector<std::string> parts;
  parts.reserve(by_rate.size() + 1);
  for (const auto& [rate, count] : by_rate)
    parts.push_back(fmt::format("{} at {} Hz", count, rate));
  if (not_mono > 0) parts.push_back(fmt::format("{} with several channels", not_mono));
  return parts.empty() ? "" : fmt::format("audio: {}\n", fmt::join(parts, ", "));
}

}  // namespace

std::string summarize(std::span<const std::string> names,
                      std::span<const std::vector<Utterance>> subsets) {
  std::string text = fmt::format("{:<12} {:>10} {:>9} {:>11} {:>9}\n", "subset", "utterances",
                                 "hours", "time", "speakers");
  for (size_t i = 0; i < names.size(); ++i) text += size_row(names[i], subsets[i]);
  return fmt::format("{}\n{}\n{}", text, histogram(subsets), audio_forms(subsets));
}

std::string list_omissions(std::span<const Omission> omissions, size_t most) {
  std::map<std::string_view, std::vector<const Omission*>> by_reason;
  for (const Omission& omission : omissions) by_reason[omission.reason].push_back(&omission);
  std::string text;
  for (const auto& [reason, all] : by_reason) {
    text += fmt::format("{}: {}\n", reason, all.size());
    for (const Omission* one : std::span(all).first(std::min(most, all.size()))) {
      text += fmt::format("  {}{}{}\n", one->where, one->detail.empty() ? "" : ": ", one->detail);
    }
    if (all.size() > most) text += fmt::format("  and {} more\n", all.size() - most);
  }
  return text;
}

}  // namespace fairtrain::prepare
