#pragma once

#include <optional>

#include "fairtrain/inference/transcriber.h"
#include "fairtrain/search/transducer_search.h"

namespace fairtrain::inference {

/// Joins a transducer's SentencePiece symbols into text and timed words, as they come. A word lasts
/// from the frame of its first symbol to the end of the frame of its last.
class WordBuilder {
 public:
  /// `tokens` must outlive it. Either function of `listener` may be null.
  WordBuilder(const text::Dictionary& tokens, double frame_seconds, Transcriber::Listener listener)
      : tokens_(tokens), frame_seconds_(frame_seconds), listener_(std::move(listener)) {}

  /// No time exceeds `seconds`, the audio's length so far.
  void add(const std::vector<search::Emission>& emissions, double seconds);
  /// Hands over the word that is being built.
  void end_word();

 private:
  const text::Dictionary& tokens_;
  double frame_seconds_;
  Transcriber::Listener listener_;
  std::optional<decode::TimedWord> word_;
  std::vector<float> log_probabilities_;  ///< Those of its symbols.
  bool has_text_ = false;
};

}  // namespace fairtrain::inference
