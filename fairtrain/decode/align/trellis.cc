#include "fairtrain/decode/align/trellis.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "fairtrain/base/error.h"
#include "fairtrain/base/interruption.h"

namespace fairtrain::decode {
namespace {

constexpr int64_t kSymbolsKept = 64;
/// A path must stay possible, whatever the model rules out.
constexpr float kLeastLogProbability = -1e4;
constexpr float kUnreached = -std::numeric_limits<float>::infinity();
/// The way back is kept for this many frames at a time, and computed again for the others.
constexpr int64_t kFramesPerBlock = 1024;

/// How the best paths reach a state at a frame.
struct Move {
  uint8_t states : 2;        ///< The number of states that it advances by; 0 if it stays.
  uint8_t begins_other : 1;  ///< Other speech begins here, and does not go on from the last frame.
  uint8_t other_wins : 1;    ///< The path with other speech beats the one without.
};

/// Viterbi's algorithm. The odd states are the symbols, and the even ones the blanks around them.
/// Each blank has a second score, for paths on which it holds other speech.
class Trellis {
 public:
  /// The scores of consecutive states.
  struct Band {
    int64_t first = 0;
    int64_t best = 0;  ///< The best state from which the end can still be reached.
    std::vector<float> plain;
    std::vector<float> other;

    float score(int64_t i) const { return std::max(plain[i], other[i]); }
  };

  Trellis(const SparseEmissions& emissions, std::span<const int64_t> symbols,
          const std::vector<bool>& gaps, const TrellisOptions& options)
      : emissions_(emissions),
        other_frame_cost_(options.other_frame_cost),
        states_(2 * std::ssize(symbols) + 1),
        width_(std::min(options.band, states_)),
        symbols_(states_),
        skip_scores_(states_, kUnreached),
        other_scores_(states_, kUnreached),
        frames_needed_(states_),
        row_(emissions.symbols()),
        before_(width_ + 2) {
    for (int64_t i = 0; i <= std::ssize(symbols); ++i) {
      if (gaps[i]) other_scores_[2 * i] = -options.other_speech_cost;
      if (i == std::ssize(symbols)) break;
      symbols_[2 * i + 1] = symbols[i];
      if (i > 0 && symbols[i] != symbols[i - 1]) skip_scores_[2 * i + 1] = 0;
    }
    for (int64_t state = states_ - 3; state >= 0; --state) {
      frames_needed_[state] = 1 + frames_needed_[state + (skip_scores_[state + 2] == 0 ? 2 : 1)];
    }
  }

  int64_t width() const { return width_; }
  int64_t fewest_frames() const { return frames_needed_.front(); }

  Band start() const {
    Band band{.plain = std::vector(width_, kUnreached), .other = std::vector(width_, kUnreached)};
    band.plain.front() = 0;
    return band;
  }

  /// Takes in a frame. `moves` receives an entry for each state of the new band.
  void advance(Band& band, int64_t frame, std::span<Move> moves) {
    emissions_.expand(frame, row_);
    const float other_frame =
        std::max(row_.front(), row_[emissions_.likeliest(frame)] - other_frame_cost_);
    // Scores are kept relative to the best, so that they lose no precision over an hour.
    const float level = band.score(band.best - band.first);
    shift(band, std::clamp(band.best - width_ / 2, band.first, states_ - width_));

    for (int64_t i = 0; i < width_; ++i) {
      const int64_t state = band.first + i;
      const float stay = band.plain[i], move = before_[i + 1], near = std::max(stay, move);
      const float skip = before_[i] + skip_scores_[state], entering = std::max(near, skip);
      const float begun = entering + other_scores_[state], going_on = band.other[i];
      band.plain[i] = entering - level + row_[symbols_[state]];
      band.other[i] = std::max(begun, going_on) - level + other_frame;
      moves[i] = {.states = static_cast<uint8_t>(skip > near ? 2 : move > stay),
                  .begins_other = begun > going_on,
                  .other_wins = band.other[i] > band.plain[i]};
    }
    const int64_t in_time =
        std::ranges::lower_bound(frames_needed_, emissions_.frames() - 1 - frame, std::greater()) -
        frames_needed_.begin();
    int64_t best = std::max<int64_t>(in_time - band.first, 0);
    float best_score = band.score(best);
    for (int64_t i = best + 1; i < width_; ++i) {
      if (band.score(i) > best_score) best_score = band.score(best = i);
    }
    band.best = band.first + best;
  }

 private:
  /// Moves the band on to the state `first`, and fills `before_` for it.
  void shift(Band& band, int64_t first) {
    const int64_t distance = first - band.first;
    for (int64_t i = 0; i < width_ + 2; ++i) {
      const int64_t old = i - 2 + distance;
      before_[i] = old >= 0 && old < width_ ? band.score(old) : kUnreached;
    }
    for (std::vector<float>* scores : {&band.plain, &band.other}) {
      scores->erase(scores->begin(), scores->begin() + distance);
      scores->resize(width_, kUnreached);
    }
    band.first = first;
  }

  const SparseEmissions& emissions_;
  float other_frame_cost_;
  int64_t states_;
  int64_t width_;
  std::vector<int32_t> symbols_;        ///< Each state's symbol.
  std::vector<float> skip_scores_;      ///< 0 for a symbol that needs no blank before it.
  std::vector<float> other_scores_;     ///< For beginning other speech, where there is a gap.
  std::vector<int64_t> frames_needed_;  ///< From each state to the end.
  std::vector<float> row_;              ///< A frame's log probabilities.
  std::vector<float> before_;  ///< The last frame's scores, from two states before the band.
};

}  // namespace

void SparseEmissions::append(const Emissions& emissions) {
  symbols_ = emissions.symbols;
  kept_ = std::min(symbols_, kSymbolsKept);
  std::vector<Entry> all(symbols_);
  for (int64_t frame = 0; frame < emissions.frames(); ++frame) {
    for (int32_t symbol = 0; symbol < symbols_; ++symbol) {
      all[symbol] = {symbol, std::max(emissions[frame][symbol], kLeastLogProbability)};
    }
    std::ranges::partial_sort(all, all.begin() + kept_, std::greater(), &Entry::log_probability);
    entries_.insert(entries_.end(), all.begin(), all.begin() + kept_);
  }
}

float SparseEmissions::log_probability(int64_t frame, int64_t symbol) const {
  const auto kept = std::span(entries_).subspan(frame * kept_, kept_);
  const auto found = std::ranges::find(kept, symbol, &Entry::symbol);
  return (found != kept.end() ? *found : kept.back()).log_probability;
}

void SparseEmissions::expand(int64_t frame, std::span<float> row) const {
  const auto kept = std::span(entries_).subspan(frame * kept_, kept_);
  std::fill_n(row.begin(), symbols_, kept.back().log_probability);
  for (const Entry& entry : kept) row[entry.symbol] = entry.log_probability;
}

std::vector<int64_t> align_frames(const SparseEmissions& emissions,
                                  std::span<const int64_t> symbols, const std::vector<bool>& gaps,
                                  const TrellisOptions& options) {
  Trellis trellis(emissions, symbols, gaps, options);
  const int64_t frames = emissions.frames(), width = trellis.width();
  if (trellis.fewest_frames() > frames) {
    throw UserError({.what = fmt::format("the text needs {} frames, and the recording has only {}",
                                         trellis.fewest_frames(), frames),
                     .fix = "check that the text belongs to this recording"});
  }
  std::vector<Move> moves(std::min(frames, kFramesPerBlock) * width);
  std::vector<int64_t> firsts(kFramesPerBlock);
  const auto run_block = [&](Trellis::Band band, int64_t start) {
    check_interruption();
    for (int64_t i = 0; i < std::min(kFramesPerBlock, frames - start); ++i) {
      trellis.advance(band, start + i, std::span(moves).subspan(i * width, width));
      firsts[i] = band.first;
    }
    return band;
  };
  std::vector<Trellis::Band> bands = {trellis.start()};
  for (int64_t start = 0; start < frames; start += kFramesPerBlock) {
    bands.push_back(run_block(bands.back(), start));
  }

  std::vector<int64_t> path(frames);
  int64_t state = bands.back().best;
  bool has_just_left = true;  // The path is in another state at the next frame.
  bool in_other = false;
  for (int64_t block = std::ssize(bands) - 2; block >= 0; --block) {
    const int64_t start = block * kFramesPerBlock;
    run_block(bands[block], start);
    for (int64_t i = std::min(kFramesPerBlock, frames - start) - 1; i >= 0; --i) {
      path[start + i] = state % 2 == 1 ? state / 2 : -1;
      const Move move = moves[i * width + state - firsts[i]];
      if (has_just_left) in_other = move.other_wins;
      in_other = in_other && !move.begins_other;
      has_just_left = !in_other && move.states > 0;
      if (has_just_left) state -= move.states;
    }
  }
  return path;
}

}  // namespace fairtrain::decode
