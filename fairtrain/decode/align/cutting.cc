#include "fairtrain/decode/align/cutting.h"

#include <algorithm>

#include <fmt/format.h>

namespace fairtrain::decode {
namespace {

using Words = std::span<const AlignedWord>;

constexpr double kPauseSeconds = 0.5;
constexpr double kMarginSeconds = 0.25;
constexpr size_t kWordsScoredTogether = 3;

/// Why `words` are unfit for training; empty if they are fit. They are a part of `all`, the
/// recording's words.
std::string fault_of(Words words, Words all, double min_score) {
  for (const AlignedWord& word : words) {
    if (word.begin == word.end) return fmt::format("the model cannot spell '{}'", word.text);
  }
  if (words.size() < kWordsScoredTogether) {
    // A word or two can fit by chance, so their neighbours count too.
    const size_t more = kWordsScoredTogether - words.size(), first = words.data() - all.data();
    all = all.first(std::min(first + words.size() + more, all.size()));
    words = all.subspan(first - std::min(first, more));
  }
  const size_t count = std::min(words.size(), kWordsScoredTogether);
  for (size_t first = 0; first + count <= words.size(); ++first) {
    double score = 0;
    for (const AlignedWord& word : words.subspan(first, count)) score += word.score / count;
    if (score < min_score) {
      return fmt::format("a score of {:.2f} from '{}'", score, words[first].text);
    }
  }
  return "";
}

/// The piece that holds `words`. It reaches halfway into the quiet on either side, by at most
/// kMarginSeconds.
AlignedPiece piece_of(Words words, double frame_seconds) {
  const AlignedWord &first = words.front(), &last = words.back();
  const auto margin = [&](int64_t quiet_frames) {
    const auto most = static_cast<int64_t>(kMarginSeconds / frame_seconds);
    return std::min(most, quiet_frames / 2);
  };
  AlignedPiece piece{(first.begin - margin(first.begin - first.quiet_from)) * frame_seconds,
                     (last.end + margin(last.quiet_until - last.end)) * frame_seconds};
  for (const AlignedWord& word : words) piece.text += (piece.text.empty() ? "" : " ") + word.text;
  return piece;
}

/// The number of words before the longest pause. Of equal pauses, that nearest the middle wins.
size_t words_before_longest_pause(Words words) {
  const auto merit = [&](size_t i) {
    return std::pair(words[i].begin - words[i - 1].end, std::min(i, words.size() - i));
  };
  size_t best = 1;
  for (size_t i = 2; i < words.size(); ++i) {
    if (merit(i) > merit(best)) best = i;
  }
  return best;
}

}  // namespace

std::vector<AlignedPiece> cut_into_pieces(Words words, double frame_seconds,
                                          const CuttingOptions& options) {
  std::vector<Words> left;  // A stack of the pieces to come, with the earliest on top.
  for (size_t first = words.size(), end = first; first-- > 0;) {
    const bool begins =
        first == 0 || words[first].follows_other_speech ||
        (words[first].begin - words[first - 1].end) * frame_seconds >= kPauseSeconds;
    if (!begins) continue;
    left.push_back(words.subspan(first, end - first));
    end = first;
  }
  std::vector<AlignedPiece> pieces;
  while (!left.empty()) {
    const Words some = left.back();
    left.pop_back();
    AlignedPiece piece = piece_of(some, frame_seconds);
    const bool too_long = piece.end_seconds - piece.start_seconds > options.max_seconds;
    if (too_long && some.size() > 1) {
      const size_t before = words_before_longest_pause(some);
      left.insert(left.end(), {some.subspan(before), some.first(before)});
      continue;
    }
    piece.fault = too_long ? "one word that is too long" : fault_of(some, words, options.min_score);
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

}  // namespace fairtrain::decode
