#include "fairtrain/decode/ctc/emissions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fairtrain::decode {

double confidence_of(const std::vector<float>& log_probabilities) {
  return std::exp(std::accumulate(log_probabilities.begin(), log_probabilities.end(), 0.0) /
                  static_cast<double>(std::max<size_t>(log_probabilities.size(), 1)));
}

std::string join_words(std::span<const Word> words) {
  std::string text;
  for (const Word& word : words) text += (text.empty() ? "" : " ") + word.text;
  return text;
}

}  // namespace fairtrain::decode
