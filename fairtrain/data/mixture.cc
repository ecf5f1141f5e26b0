#include "fairtrain/data/mixture.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"

namespace fairtrain::data {
namespace {

std::vector<std::string> comma_separated(std::string_view list) {
  std::vector<std::string> items;
  for (const std::string_view item : split_at(list, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

}  // namespace

MixtureOptions MixtureOptions::declare(config::Section& task) {
  constexpr std::string_view kWeights = "multi_corpus_sampling_weights";
  const auto list = [&](std::string_view key, std::string_view help) {
    return comma_separated(task.comma_separated().optional<std::string>(key, help).value_or(""));
  };
  MixtureOptions options{.keys = list("multi_corpus_keys",
                                      "Names for the corpora. A subset is then KEY:MANIFEST,...")};
  for (const std::string& item : list(kWeights, "Each corpus's share of an epoch's utterances.")) {
    const double weight = options.weights.emplace_back(parse_finite(item).value_or(-1));
    task.require(weight >= 0, kWeights, fmt::format("'{}' is not a corpus's weight", item),
                 "write numbers of 0 or more, like [0.7,0.3]");
  }
  options.temperature = task.option(
      "multi_corpus_temperature", 1.0,
      "Each corpus's share of an epoch's audio follows its hours to the power of 1 over this.",
      config::at_least(0.1));
  task.require(options.keys.empty() || options.weights.empty() ||
                   options.keys.size() == options.weights.size(),
               kWeights,
               fmt::format("there are {} corpus keys but {} weights", options.keys.size(),
                           options.weights.size()),
               "give a weight for each of task.multi_corpus_keys");
  task.require(options.weights.empty() || options.temperature == 1, "multi_corpus_temperature",
               "both weights and a temperature set the corpora's shares", "remove one of them");
  return options;
}

Mixture::Mixture(std::string_view subset, const MixtureOptions& options)
    : temperature_(options.temperature) {
  const auto refuse = [&](std::string what, std::string fix) {
    throw UserError({std::move(what), fmt::format("the subset '{}'", subset), std::move(fix)});
  };
  const std::vector<std::string> items = comma_separated(subset);
  if (items.empty()) refuse("no manifest is named", "name one, such as train");
  for (const std::string& item : items) {
    const size_t colon = options.keys.empty() ? std::string::npos : item.find(':');
    const bool has_key = colon != std::string::npos;
    names_.emplace_back(trim(std::string_view(item).substr(has_key ? colon + 1 : 0)));
    if (options.keys.empty() || options.weights.empty() || items.size() == 1) continue;
    const auto key = std::ranges::find(options.keys, trim(std::string_view(item).substr(0, colon)));
    if (key == options.keys.end()) {
      refuse(fmt::format("'{}' does not begin with one of task.multi_corpus_keys", item),
             fmt::format("write it as KEY:{}, with one of: {}", names_.back(),
                         fmt::join(options.keys, ", ")));
    }
    weights_.push_back(options.weights[key - options.keys.begin()]);
  }
  if (options.keys.empty() && !options.weights.empty()) {
    if (options.weights.size() != items.size()) {
      refuse(
          fmt::format("there are {} corpora but {} weights", items.size(), options.weights.size()),
          "give task.multi_corpus_sampling_weights a number for each corpus");
    }
    weights_ = options.weights;
  }
  if (!weights_.empty() && std::ranges::max(weights_) == 0) {
    refuse("every corpus has the weight 0", "raise one of task.multi_corpus_sampling_weights");
  }
}

std::vector<int64_t> Mixture::draws(std::span<const int64_t> utterances,
                                    std::span<const double> lengths) const {
  const double longest = std::ranges::max(lengths);
  std::vector<double> shares(utterances.size());
  for (size_t i = 0; i < shares.size(); ++i) {
    if (utterances[i] == 0) continue;
    shares[i] = !weights_.empty() ? weights_[i]
                                  : std::pow(lengths[i] / longest, 1 / temperature_) *
                                        (utterances[i] / lengths[i]);
  }
  const double total = std::reduce(shares.begin(), shares.end());
  if (total == 0) {
    throw UserError({.what = "every utterance of the corpora that have a weight is skipped",
                     .fix = "raise dataset.max_tokens, or give another corpus a weight"});
  }
  const int64_t all = std::reduce(utterances.begin(), utterances.end());
  std::vector<int64_t> counts;
  for (const double share : shares) counts.push_back(std::llround(share / total * all));
  return counts;
}

std::vector<int64_t> draw_utterances(std::vector<std::vector<int64_t>> corpora,
                                     std::span<const int64_t> draws, RandomKey key) {
  std::vector<int64_t> drawn;
  for (size_t i = 0; i < corpora.size(); ++i) {
    std::vector<int64_t>& ids = corpora[i];
    Random(key.child(i)).shuffle(std::span(ids));
    for (int64_t draw = 0; draw < draws[i]; ++draw) drawn.push_back(ids[draw % ids.size()]);
  }
  return drawn;
}

}  // namespace fairtrain::data
