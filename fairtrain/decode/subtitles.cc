#include "fairtrain/decode/subtitles.h"

#include <cmath>
#include <span>

#include <fmt/format.h>

#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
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

std::string escape_angle_brackets(std::string_view text) {
  return replace_all(replace_all(text, "<", "&lt;"), ">", "&gt;");
}

std::string escape_for_vtt(std::string_view text) {
  return escape_angle_brackets(replace_all(printable(text), "&", "&amp;"));
}

/// Not every player of SRT decodes entities, so an ampersand stays unless it could begin one.
/// Players take braces for style codes, unless something parts them: here an invisible word joiner.
std::string escape_for_srt(std::string_view text) {
  const bool may_hold_entity = text.find(';') != text.npos;
  const std::string escaped =
      may_hold_entity ? escape_for_vtt(text) : escape_angle_brackets(printable(text));
  return replace_all(escaped, "{", "{\u2060");
}

/// A spreadsheet takes such a cell for a formula, or for the start of a quoted cell.
bool begins_like_formula(std::string_view cell) { return cell.find_first_of("=+-@\"") == 0; }

}  // namespace

std::string Transcript::text() const { return text_of(words); }

namespace {

config::Value to_thousandths(double number) {
  return config::Value(std::round(number * 1000) / 1000);
}

config::Value to_object(const TimedWord& word) {
  using config::Value;
  Value object(Value::Map{{"word", Value(word.text)},
                          {"start", to_thousandths(word.start_seconds)},
                          {"end", to_thousandths(word.end_seconds)}});
  if (word.score) object.set("score", to_thousandths(*word.score));
  if (word.confidence) object.set("confidence", to_thousandths(*word.confidence));
  return object;
}

}  // namespace

std::string to_json(const TimedWord& word) {
  return printable_json(config::to_json(to_object(word))) + '\n';
}

std::string to_json(const std::string& path, const Transcript& transcript) {
  using config::Value;
  Value::List words;
  for (const TimedWord& word : transcript.words) words.push_back(to_object(word));
  const Value object(Value::Map{{"path", Value(path)},
                                {"text", Value(transcript.text())},
                                {"duration", to_thousandths(transcript.seconds)},
                                {"words", Value(std::move(words))}});
  return printable_json(config::to_json(object)) + '\n';
}

std::string to_tab_separated(const std::string& path, const Transcript& transcript) {
  const std::string text = transcript.text();
  return fmt::format("{}{}\t{}{}\n", begins_like_formula(path) ? "./" : "", printable(path),
                     begins_like_formula(text) ? " " : "", printable(text));
}

std::string to_word_table(const Transcript& transcript) {
  std::string table;
  for (const TimedWord& word : transcript.words) {
    table += fmt::format("{:.3f}\t{:.3f}\t{}{}\t{:.3f}\n", word.start_seconds, word.end_seconds,
                         begins_like_formula(word.text) ? " " : "", printable(word.text),
                         word.score.value_or(1));
  }
  return table;
}

std::string to_srt(const Transcript& transcript) {
  std::string text;
  int64_t number = 0;
  for (const Cue cue : split_into_cues(transcript.words)) {
    text +=
        fmt::format("{}\n{}\n{}\n\n", ++number, timing_of(cue, ','), escape_for_srt(text_of(cue)));
  }
  return text;
}

std::string to_vtt(const Transcript& transcript) {
  std::string text = "WEBVTT\n\n";
  for (const Cue cue : split_into_cues(transcript.words)) {
    text += fmt::format("{}\n{}\n\n", timing_of(cue, '.'), escape_for_vtt(text_of(cue)));
  }
  return text;
}

}  // namespace fairtrain::decode
