#include "fairtrain/decode/ctc/greedy.h"

#include <algorithm>
#include <limits>

#include "fairtrain/text/dictionary.h"

namespace fairtrain::decode {

std::vector<int64_t> best_path(const Emissions& emissions) {
  std::vector<int64_t> path(emissions.frames());
  for (int64_t frame = 0; frame < emissions.frames(); ++frame) {
    const std::span<const float> scores = emissions[frame];
    path[frame] = std::ranges::max_element(scores) - scores.begin();
  }
  return path;
}

std::vector<int64_t> best_path_of(std::span<const int64_t> symbols, const Emissions& emissions) {
  // Viterbi's algorithm. The odd states are the symbols, and the even ones the blanks around them.
  const int64_t states = 2 * std::ssize(symbols) + 1, frames = emissions.frames();
  const auto symbol_of = [&](int64_t state) {
    return state % 2 == 0 ? text::Dictionary::kBlank : symbols[state / 2];
  };
  std::vector<double> scores(states, -std::numeric_limits<double>::infinity());
  scores[0] = 0;
  std::vector<uint8_t> steps(frames * states);
  for (int64_t frame = 0; frame < frames; ++frame) {
    for (int64_t state = states - 1; state >= 0; --state) {
      uint8_t step = state >= 1 && scores[state - 1] > scores[state] ? 1 : 0;
      const bool may_skip = state >= 2 && symbol_of(state) != symbol_of(state - 2);
      if (may_skip && scores[state - 2] > scores[state - step]) step = 2;
      scores[state] = scores[state - step] + emissions[frame][symbol_of(state)];
      steps[frame * states + state] = step;
    }
  }
  int64_t state = states - (states > 1 && scores[states - 2] > scores[states - 1] ? 2 : 1);
  std::vector<int64_t> path(frames);
  for (int64_t frame = frames - 1; frame >= 0; --frame) {
    path[frame] = symbol_of(state);
    state -= steps[frame * states + state];
  }
  return path;
}

std::vector<int64_t> collapse_ctc(std::span<const int64_t> best_per_frame) {
  std::vector<int64_t> symbols;
  int64_t previous = text::Dictionary::kBlank;
  for (const int64_t symbol : best_per_frame) {
    if (symbol != previous && symbol != text::Dictionary::kBlank) symbols.push_back(symbol);
    previous = symbol;
  }
  return symbols;
}

}  // namespace fairtrain::decode
