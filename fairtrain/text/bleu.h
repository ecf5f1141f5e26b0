#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fairtrain::text {

/// How a sentence is cut into words before it is scored, by sacreBLEU's rules.
enum class BleuTokenizer { k13a, kNone, kCharacters };

std::vector<std::string> bleu_words(std::string_view sentence, BleuTokenizer tokenizer);

/// The sums over a corpus from which BLEU follows. Each hypothesis has one reference.
struct BleuCounts {
  static constexpr size_t kOrders = 4;

  std::array<int64_t, kOrders> matches{};  ///< For n-grams of 1 to 4 words.
  std::array<int64_t, kOrders> totals{};
  int64_t hypothesis_words = 0;
  int64_t reference_words = 0;

  void add(std::span<const std::string> hypothesis, std::span<const std::string> reference);

  /// sacreBLEU's score, from 0 to 100, with its exponential smoothing.
  double score() const;
  /// The line that sacreBLEU prints.
  std::string sacrebleu_line() const;
  /// The line of fairseq's own scorer, which does not smooth.
  std::string fairseq_line() const;
};

}  // namespace fairtrain::text
