#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fairtrain::decode {

struct TimedWord {
  std::string text;
  double start_seconds;
  double end_seconds;
  std::optional<double> score;       ///< From forced alignment.
  std::optional<double> confidence;  ///< From 0 to 1, if the model gives one.
};

/// The recognised words of one recording.
struct Transcript {
  std::vector<TimedWord> words;
  double seconds = 0;
  /// If the search has several settings, the text that each after the first gives.
  std::vector<std::string> other_texts;

  std::string text() const;
};

/// One line: an object with `path`, `text`, `duration` and `words`.
std::string to_json(const std::string& path, const Transcript& transcript);

/// One line: an object with `word`, `start` and `end`.
std::string to_json(const TimedWord& word);

/// One line, PATH<TAB>TEXT, with escapes such as \t for the control characters in either.
std::string to_tab_separated(const std::string& path, const Transcript& transcript);

/// A line for each word: START<TAB>END<TAB>WORD<TAB>SCORE.
std::string to_word_table(const Transcript& transcript);

/// Subtitle files. A cue holds a few words, and ends at a pause.
std::string to_srt(const Transcript& transcript);
std::string to_vtt(const Transcript& transcript);

}  // namespace fairtrain::decode
