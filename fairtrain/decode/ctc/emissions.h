#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace fairtrain::decode {

/// A view of a CTC model's output: natural log-probabilities, [frames, symbols]. Symbol 0 is the
/// blank.
struct Emissions {
  std::span<const float> values;
  int64_t symbols = 1;

  int64_t frames() const { return std::ssize(values) / symbols; }
  std::span<const float> operator[](int64_t frame) const {
    return values.subspan(frame * symbols, symbols);
  }
  Emissions slice(int64_t first, int64_t count) const {
    return {values.subspan(first * symbols, count * symbols), symbols};
  }

  /// A copy of some consecutive symbols' values, [frames, count].
  std::vector<float> columns(int64_t first, int64_t count) const {
    std::vector<float> part;
    for (int64_t frame = 0; frame < frames(); ++frame) {
      const std::span<const float> some = (*this)[frame].subspan(first, count);
      part.insert(part.end(), some.begin(), some.end());
    }
    return part;
  }
};

/// A word and where it lies, among symbols or frames. `end` is one past the last.
struct Word {
  std::string text;
  int64_t begin = 0;
  int64_t end = 0;
  /// The geometric mean of the probabilities of the word's symbols, at their frames. It is 0 until
  /// the word is placed among frames.
  double confidence = 0;
};

/// The geometric mean of some probabilities, from their logarithms.
double confidence_of(const std::vector<float>& log_probabilities);

/// The words with a space between each two.
std::string join_words(std::span<const Word> words);

}  // namespace fairtrain::decode
