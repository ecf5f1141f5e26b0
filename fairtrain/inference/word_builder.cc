#include "fairtrain/inference/word_builder.h"

#include <algorithm>
#include <utility>

#include "fairtrain/decode/ctc/emissions.h"

namespace fairtrain::inference {

void WordBuilder::add(const std::vector<search::Emission>& emissions, double seconds) {
  constexpr std::string_view kWordMark = "\u2581";
  for (const auto& [symbol, frame, log_probability] : emissions) {
    if (symbol == tokens_.specials().end) continue;
    const double end = std::min((frame + 1) * frame_seconds_, seconds);
    std::string_view piece = tokens_.symbols()[symbol];
    if (piece.starts_with(kWordMark)) {
      end_word();
      piece.remove_prefix(kWordMark.size());
    }
    if (!word_) word_ = {.start_seconds = std::max(end - frame_seconds_, 0.0)};
    log_probabilities_.push_back(log_probability);
    if (piece.empty()) continue;
    if (listener_.take_text)
      listener_.take_text(fmt::format("{}{}", has_text_ && word_->text.empty() ? " " : "", piece));
    has_text_ = true;
    word_->text += piece;
    word_->end_seconds = end;
  }
}

void WordBuilder::end_word() {
  if (word_) word_->confidence = decode::confidence_of(std::exchange(log_probabilities_, {}));
  if (word_ && !word_->text.empty() && listener_.take_word) listener_.take_word(*word_);
  word_.reset();
}

}  // namespace fairtrain::inference
