#include "fairtrain/decode/ctc/joint_decoder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

#include "fairtrain/text/normalize.h"

namespace fairtrain::decode {

JointDecoder::JointDecoder(const text::Dictionary& first, const text::Dictionary& second,
                           std::string_view post_process, const JointOptions& options)
    : Decoder(first, post_process, SearchOptions{.beam = options.beam}),
      second_(second, post_process, SearchOptions{.beam = options.beam}),
      options_(options) {}

std::vector<Word> JointDecoder::decode(const Emissions& emissions) const {
  const std::array values = {emissions.columns(0, pieces().size()),
                             emissions.columns(pieces().size(), second_.columns())};
  const std::array parts = {Emissions{values[0], pieces().size()},
                            Emissions{values[1], second_.columns()}};
  const std::array lists = {hypotheses(parts[0]), second_.hypotheses(parts[1])};
  const std::array weights = {1 - options_.second_weight, options_.second_weight};

  // Probabilities are taken relative to the highest, since a long sentence's own would underflow.
  double highest = -std::numeric_limits<double>::infinity();
  for (size_t i = 0; i < lists.size(); ++i) {
    for (const Hypothesis& one : lists[i]) {
      highest = std::max(highest, one.score + std::log(weights[i]));
    }
  }

  struct Sentence {
    const Hypothesis* spelling;
    size_t alphabet;
    std::array<double, 2> chances{};
  };
  std::map<std::string, Sentence> sentences;
  for (size_t i = 0; i < lists.size(); ++i) {
    for (const Hypothesis& one : lists[i]) {
      Sentence& sentence =
          sentences.try_emplace(text::compose(join_words(one.words)), Sentence{&one, i})
              .first->second;
      sentence.chances[i] += std::exp(one.score + std::log(weights[i]) - highest);
    }
  }
  if (sentences.empty()) return {};
  const Sentence& best = std::ranges::max_element(sentences, {}, [&](const auto& entry) {
                           const auto [first, second] = entry.second.chances;
                           return options_.take_larger ? std::max(first, second) : first + second;
                         })->second;
  return timed_words(*best.spelling, parts[best.alphabet]);
}

}  // namespace fairtrain::decode
