#include "fairtrain/decode/ctc/beam_search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <unordered_map>

namespace fairtrain::decode {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();
constexpr int64_t kBlank = text::Dictionary::kBlank;

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kNever ? a : a + std::log1p(std::exp(b - a));
}

/// A prefix's last symbol, and the link to those before it.
struct Link {
  int64_t previous = -1;
  int32_t symbol = kBlank;
  int32_t ended_word = Speller::kNoWord;
};

/// Some symbols, and the summed score of the paths that spell them so far.
struct Prefix {
  uint64_t key = 0;  ///< A hash of its symbols and words.
  Link last;
  int64_t stored_at = -1;  ///< Where `last` is in the history, once it has outlasted a frame.
  Speller::Place place;
  double in_blank = kNever;   ///< Paths whose latest frame is a blank.
  double in_symbol = kNever;  ///< The others.
  double total = kNever;
};

uint64_t key_after(uint64_t key, const Link& link) {
  for (const int32_t part : {link.symbol, link.ended_word}) {
    key = (key + static_cast<uint64_t>(part) + 2) * 0x9E3779B97F4A7C15;
    key ^= key >> 32U;
  }
  return key;
}

class Search {
 public:
  Search(const Emissions& emissions, const Speller& speller, const Beam& beam)
      : speller_(speller), beam_(beam) {
    prefixes_.push_back({.place = speller.start(), .in_blank = 0, .total = 0});
    for (int64_t frame = 0; frame < emissions.frames(); ++frame) {
      choose_symbols(emissions[frame]);
      stay(emissions[frame]);
      for (const Prefix& prefix : prefixes_) extend(prefix, emissions[frame]);
      prune();
    }
  }

  Hypothesis best() {
    const Prefix* winner = nullptr;
    Speller::Move ending{.score = kNever};
    for (const Prefix& prefix : prefixes_) {
      moves_.clear();
      speller_.finish(prefix.place, moves_);
      for (Speller::Move& move : moves_) {
        move.score += prefix.total;
        if (move.score <= ending.score) continue;
        winner = &prefix;
        ending = move;
      }
    }
    return spell(winner != nullptr ? *winner : prefixes_.front(), ending);
  }

  std::vector<Hypothesis> all() {
    std::vector<Hypothesis> hypotheses;
    for (const Prefix& prefix : prefixes_) {
      moves_.clear();
      speller_.finish(prefix.place, moves_);
      for (Speller::Move& move : moves_) {
        move.score += prefix.total;
        hypotheses.push_back(spell(prefix, move));
      }
    }
    return hypotheses;
  }

 private:
  void choose_symbols(std::span<const float> frame) {
    symbols_.clear();
    for (int32_t symbol = text::Dictionary::kSpecials; symbol < std::ssize(frame); ++symbol) {
      if (frame[symbol] > kNever) symbols_.push_back(symbol);
    }
    const int64_t kept = std::min(beam_.symbols, std::ssize(symbols_));
    std::ranges::partial_sort(symbols_, symbols_.begin() + kept, std::greater(),
                              [&](int32_t symbol) { return frame[symbol]; });
    symbols_.resize(kept);
  }

  /// A blank, or the last symbol again, leaves a prefix as it is.
  void stay(std::span<const float> frame) {
    next_ = prefixes_;
    by_key_.clear();
    best_ = kNever;
    for (Prefix& prefix : next_) {
      prefix.in_blank = prefix.total + frame[kBlank];
      prefix.in_symbol += frame[prefix.last.symbol];
      best_ = std::max({best_, prefix.in_blank, prefix.in_symbol});
      by_key_.emplace(prefix.key, &prefix - next_.data());
    }
  }

  void extend(const Prefix& prefix, std::span<const float> frame) {
    for (const int32_t symbol : symbols_) {
      if (prefix.total + frame[symbol] < best_ - beam_.margin) break;
      // A symbol counts twice only with a blank between.
      const double before = symbol == prefix.last.symbol ? prefix.in_blank : prefix.total;
      moves_.clear();
      speller_.advance(prefix.place, symbol, moves_);
      for (const Speller::Move& move : moves_) {
        const double score = before + frame[symbol] + move.score;
        const Link link{prefix.stored_at, symbol, move.ended_word};
        const uint64_t key = key_after(prefix.key, link);
        if (const auto found = by_key_.find(key); found != by_key_.end()) {
          double& sum = next_[found->second].in_symbol;
          sum = log_add(sum, score);
        } else if (score > best_ - beam_.margin) {
          next_.push_back({.key = key, .last = link, .place = move.place, .in_symbol = score});
          best_ = std::max(best_, score);
        }
      }
    }
  }

  void prune() {
    for (Prefix& prefix : next_) prefix.total = log_add(prefix.in_blank, prefix.in_symbol);
    std::erase_if(next_, [&](const Prefix& one) { return !(one.total > best_ - beam_.margin); });
    // A diverged model's frame holds only NaNs, and is skipped.
    if (next_.empty()) return;
    const int64_t kept = std::min(beam_.hypotheses, std::ssize(next_));
    std::ranges::partial_sort(next_, next_.begin() + kept, std::greater(), &Prefix::total);
    prefixes_.assign(next_.begin(), next_.begin() + kept);
    for (Prefix& prefix : prefixes_) {
      if (prefix.stored_at >= 0 || prefix.last.symbol == kBlank) continue;
      prefix.stored_at = std::ssize(history_);
      history_.push_back(prefix.last);
    }
  }

  Hypothesis spell(const Prefix& prefix, const Speller::Move& ending) const {
    Hypothesis hypothesis{.score = ending.score};
    std::vector<int32_t> ended_words{ending.ended_word};
    for (int64_t at = prefix.stored_at; at >= 0; at = history_[at].previous) {
      hypothesis.symbols.push_back(history_[at].symbol);
      ended_words.push_back(history_[at].ended_word);
    }
    std::ranges::reverse(hypothesis.symbols);
    std::ranges::reverse(ended_words);
    hypothesis.words = speller_.words(hypothesis.symbols, ended_words);
    return hypothesis;
  }

  const Speller& speller_;
  Beam beam_;
  std::vector<Prefix> prefixes_;  ///< Best first.
  std::vector<Link> history_;

  // Working state for the current frame.
  std::vector<int32_t> symbols_;
  std::vector<Prefix> next_;
  std::unordered_map<uint64_t, size_t> by_key_;
  std::vector<Speller::Move> moves_;
  double best_ = kNever;
};

}  // namespace

Hypothesis beam_search(const Emissions& emissions, const Speller& speller, const Beam& beam) {
  return Search(emissions, speller, beam).best();
}

std::vector<Hypothesis> beam_search_all(const Emissions& emissions, const Speller& speller,
                                        const Beam& beam) {
  return Search(emissions, speller, beam).all();
}

}  // namespace fairtrain::decode
