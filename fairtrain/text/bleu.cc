#include "fairtrain/text/bleu.h"

#include <cmath>
#include <map>

#include <fmt/ranges.h>

#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::text {
namespace {

/// Puts spaces around the mark in each pair of bytes that `parts` accepts. Pairs do not overlap.
template <class Parts>
std::string space_pairs(std::string_view text, bool mark_is_first, const Parts& parts) {
  std::string spaced;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i + 1 == text.size() || !parts(text[i], text[i + 1])) {
      spaced += text[i];
      continue;
    }
    spaced += fmt::format("{}{} {}{}", mark_is_first ? " " : "", text[i], text[i + 1],
                          mark_is_first ? "" : " ");
    ++i;
  }
  return spaced;
}

/// The rules of WMT's mteval-v13a script.
std::string space_as_13a(std::string_view sentence) {
  std::string line(sentence);
  for (const auto& [from, to] : {std::pair{"<skipped>", ""},
                                 {"-\n", ""},
                                 {"&quot;", "\""},
                                 {"&amp;", "&"},
                                 {"&lt;", "<"},
                                 {"&gt;", ">"}}) {
    line = replace_all(line, from, to);
  }
  constexpr std::string_view kAlwaysApart = R"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)";
  std::string spaced = " ";
  for (const char byte : line) {
    const char* gap = kAlwaysApart.find(byte) == std::string_view::npos ? "" : " ";
    spaced.append(gap).append(1, byte).append(gap);
  }
  const auto digit = [](char byte) { return byte >= '0' && byte <= '9'; };
  const auto stop = [](char byte) { return byte == '.' || byte == ','; };
  spaced = space_pairs(spaced + ' ', false,
                       [&](char one, char two) { return !digit(one) && stop(two); });
  spaced = space_pairs(spaced, true, [&](char one, char two) { return stop(one) && !digit(two); });
  return space_pairs(spaced, false, [&](char one, char two) { return digit(one) && two == '-'; });
}

using Precisions = std::array<double, BleuCounts::kOrders>;

Precisions precisions_of(const BleuCounts& counts, bool smoothed) {
  Precisions percent{};
  double pretended = smoothed && counts.matches[0] > 0 ? 1 : 0;
  for (size_t n = 0; n < percent.size() && counts.totals[n] > 0; ++n) {
    if (counts.matches[n] == 0) pretended /= 2;
    percent[n] = 100 *
                 (counts.matches[n] > 0 ? static_cast<double>(counts.matches[n]) : pretended) /
                 static_cast<double>(counts.totals[n]);
  }
  return percent;
}

double length_ratio(const BleuCounts& counts) {
  return counts.reference_words == 0 ? 0
                                     : static_cast<double>(counts.hypothesis_words) /
                                           static_cast<double>(counts.reference_words);
}

double brevity_penalty(const BleuCounts& counts) {
  if (counts.hypothesis_words >= counts.reference_words) return 1;
  return counts.hypothesis_words == 0 ? 0 : std::exp(1 - 1 / length_ratio(counts));
}

double bleu_of(const BleuCounts& counts, const Precisions& percent) {
  double product = 1;
  for (const double precision : percent) product *= precision;
  return brevity_penalty(counts) * std::pow(product, 1.0 / BleuCounts::kOrders);
}

}  // namespace

std::vector<std::string> bleu_words(std::string_view sentence, BleuTokenizer tokenizer) {
  const std::string spaced = tokenizer == BleuTokenizer::k13a ? space_as_13a(sentence)
                             : tokenizer == BleuTokenizer::kNone
                                 ? std::string(sentence)
                                 : fmt::format("{}", fmt::join(split_code_points(sentence), " "));
  const std::vector<std::string_view> words = split_tokens(spaced);
  return {words.begin(), words.end()};
}

void BleuCounts::add(std::span<const std::string> hypothesis,
                     std::span<const std::string> reference) {
  hypothesis_words += std::ssize(hypothesis);
  reference_words += std::ssize(reference);
  for (size_t n = 1; n <= kOrders; ++n) {
    const auto gram = [n](std::span<const std::string> words, size_t first) {
      return fmt::format("{}", fmt::join(words.subspan(first, n), " "));
    };
    std::map<std::string, int64_t> unmatched;
    for (size_t i = 0; i + n <= reference.size(); ++i) ++unmatched[gram(reference, i)];
    for (size_t i = 0; i + n <= hypothesis.size(); ++i) {
      ++totals[n - 1];
      if (unmatched[gram(hypothesis, i)]-- > 0) ++matches[n - 1];
    }
  }
}

double BleuCounts::score() const { return bleu_of(*this, precisions_of(*this, /*smoothed=*/true)); }

std::string BleuCounts::sacrebleu_line() const {
  return fmt::format("BLEU = {:.2f} {:.1f} (BP = {:.3f} ratio = {:.3f} hyp_len = {} ref_len = {})",
                     score(), fmt::join(precisions_of(*this, /*smoothed=*/true), "/"),
                     brevity_penalty(*this), length_ratio(*this), hypothesis_words,
                     reference_words);
}

std::string BleuCounts::fairseq_line() const {
  const Precisions percent = precisions_of(*this, /*smoothed=*/false);
  return fmt::format("BLEU4 = {:.2f}, {:.1f} (BP={:.3f}, ratio={:.3f}, syslen={}, reflen={})",
                     bleu_of(*this, percent), fmt::join(percent, "/"), brevity_penalty(*this),
                     length_ratio(*this), hypothesis_words, reference_words);
}

}  // namespace fairtrain::text
