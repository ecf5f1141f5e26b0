#include "fairtrain/prepare/split.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <tuple>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/random.h"

namespace fairtrain::prepare {
namespace {

using Group = std::vector<size_t>;

/// The utterances of some speakers, near `wanted` in all. None if every speaker has too many.
Group choose_speakers(std::vector<Group> speakers, size_t wanted, size_t total, RandomKey key) {
  Random(key).shuffle(std::span(speakers));
  Group chosen;
  for (const Group& speaker : speakers) {
    const size_t with = chosen.size() + speaker.size();
    const bool comes_nearer = with + chosen.size() < 2 * wanted;
    if (comes_nearer && with < total) chosen.insert(chosen.end(), speaker.begin(), speaker.end());
  }
  if (!chosen.empty()) return chosen;
  const Group& smallest = *std::ranges::min_element(speakers, {}, &Group::size);
  return 3 * smallest.size() <= total ? smallest : Group();
}

/// Moves about `count` utterances out of `rest`, at least one, and leaves at least one.
std::vector<Utterance> hold_out(std::vector<Utterance>& rest, double count, std::string_view name,
                                RandomKey key) {
  if (rest.size() < 2) {
    throw UserError({.what = fmt::format("there are too few utterances to set '{}' aside", name),
                     .fix = fmt::format("add recordings, or pass --{}-percent 0", name)});
  }
  const size_t wanted = std::clamp<size_t>(std::llround(count), 1, rest.size() - 1);
  std::map<std::string_view, Group> by_speaker;
  for (size_t i = 0; i < rest.size(); ++i) by_speaker[rest[i].speaker].push_back(i);

  Group chosen;
  if (!by_speaker.contains("")) {
    std::vector<Group> speakers;
    speakers.reserve(by_speaker.size());
    for (const auto& [speaker, group] : by_speaker) speakers.push_back(group);
    chosen = choose_speakers(std::move(speakers), wanted, rest.size(), key);
  }
  if (chosen.empty()) {
    log::info("'{}' is split off by utterance, since {}", name,
              by_speaker.contains("") ? "not every speaker is known" : "the speakers are too few");
    chosen.resize(rest.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    Random(key).shuffle(std::span(chosen));
    chosen.resize(wanted);
  } else {
    log::info("'{}' is split off by speaker", name);
  }

  std::ranges::sort(chosen);
  std::vector<Utterance> held, kept;
  for (size_t i = 0; i < rest.size(); ++i) {
    (std::ranges::binary_search(chosen, i) ? held : kept).push_back(std::move(rest[i]));
  }
  rest = std::move(kept);
  return held;
}

/// Moves the utterances that `chosen` accepts out of `rest`.
std::vector<Utterance> take_out(std::vector<Utterance>& rest,
                                const std::function<bool(const Utterance&)>& chosen) {
  std::vector<Utterance> taken, kept;
  for (Utterance& one : rest) (chosen(one) ? taken : kept).push_back(std::move(one));
  rest = std::move(kept);
  return taken;
}

}  // namespace

std::vector<Subset> split_corpus(std::vector<Utterance> all, const SplitOptions& options) {
  const auto count = [&](Split split) { return std::ranges::count(all, split, &Utterance::split); };
  if (count(Split::kNone) + count(Split::kTrain) == 0) {
    log::notice("the source has no training split, so its other splits are mixed and split anew");
    for (Utterance& one : all) one.split = Split::kNone;
  }
  const int64_t unsplit = count(Split::kNone), training = count(Split::kTrain);

  std::vector<Subset> subsets(1);
  for (const auto& [name, split, percent] :
       {std::tuple("valid", Split::kValid, options.valid_percent),
        std::tuple("test", Split::kTest, options.test_percent)}) {
    Subset subset{name, take_out(all, [wanted = split](auto& one) { return one.split == wanted; })};
    const bool is_given = !subset.utterances.empty();
    if (is_given) log::info("'{}' is the source's own split", name);
    if (percent > 0 && (!is_given || unsplit > 1)) {
      std::vector<Utterance> pool = take_out(all, [&](const Utterance& one) {
        return one.split == Split::kNone || (one.split == Split::kTrain && !is_given);
      });
      const double wanted =
          static_cast<double>(unsplit + (is_given ? 0 : training)) * percent / 100;
      std::ranges::move(hold_out(pool, wanted, name, RandomKey(options.seed).child(name)),
                        std::back_inserter(subset.utterances));
      std::ranges::move(pool, std::back_inserter(all));
    }
    if (!subset.utterances.empty()) subsets.push_back(std::move(subset));
  }
  subsets.front() = {"train", std::move(all)};
  return subsets;
}

}  // namespace fairtrain::prepare
