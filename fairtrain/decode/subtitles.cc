#include "fairtrain/decode/subtitles.h"

#include <cmath>
#include <span>

#include <fmt/format.h>

#include "fairtrain/config/value.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::decode {
namespace {

using Cue = std::span<const TimedWord>;

constexpr size_t kMostCueLetters = 42;
constexpr double kMostCueSeconds = 7;
constexpr double kLongestPauseSeconds = 1;

std::vector<Cue> split_into_cues(Cue words) {
  std::vector<Cue> cues;
  while (!words.empty()) {
    size_t count = 0;
    for (size_t letters = 0; count < words.size(); ++count, ++letters) {
      const TimedWord& word = words[count];
      letters += text::split_code_points(word.text).size();
      if (count > 0 && (letters > kMostCueLetters ||
                        word.end_seconds - words.front().start_seconds > kMostCueSeconds ||
                        word.start_seconds - words[count - 1].end_seconds > kLongestPauseSeconds)) {
        break;
      }
    }
    cues.push_back(words.first(count));
    words = words.subspan(count);
  }
  return cues;
}

std::string text_of(Cue words) {
  std::string text;
  for (const TimedWord& word : words) text += (text.empty() ? "" : " ") + word.text;
  return text;
}

std::string timestamp(double seconds, char decimal_mark) {
  const int64_t ms = std::llround(seconds * 1000);
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60,
                     decimal_mark, ms % 1000);
}

std::string timing_of(Cue cue, char decimal_mark) {
  return fmt::format("{} --> {}", timestamp(cue.front().start_seconds, decimal_mark),
                     timestamp(cue.back().end_seconds, decimal_mark));
}

std::string escape_markup(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '&') {
      escaped += "&amp;";
    } else if (letter == '<' || letter == '>') {
      escaped += letter == '<' ? "&lt;" : "&gt;";
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

}  // namespace

std::string Transcript::text() const { return text_of(words); }

std::string to_json(const std::string& path, const Transcript& transcript) {
  using config::Value;
  const auto rounded = [](double seconds) { return Value(std::round(seconds * 1000) / 1000); };
  Value::List words;
  for (const TimedWord& word : transcript.words) {
    words.emplace_back(Value::Map{{"word", Value(word.text)},
                                  {"start", rounded(word.start_seconds)},
                                  {"end", rounded(word.end_seconds)}});
  }
  return config::to_json(Value(Value::Map{{"path", Value(path)},
                                          {"text", Value(transcript.text())},
                                          {"duration", rounded(transcript.seconds)},
                                          {"words", Value(std::move(words))}})) +
         '\n';
}

std::string to_srt(const Transcript& transcript) {
  std::string text;
  int64_t number = 0;
  for (const Cue cue : split_into_cues(transcript.words)) {
    text += fmt::format("{}\n{}\n{}\n\n", ++number, timing_of(cue, ','), text_of(cue));
  }
  return text;
}

std::string to_vtt(const Transcript& transcript) {
  std::string text = "WEBVTT\n\n";
  for (const Cue cue : split_into_cues(transcript.words)) {
    text += fmt::format("{}\n{}\n\n", timing_of(cue, '.'), escape_markup(text_of(cue)));
  }
  return text;
}

}  // namespace fairtrain::decode
