// NIST's segment time marks: a line for each stretch of a recording.

#include <algorithm>

#include "fairtrain/base/error.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/prepare/sources/readers.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::prepare {
namespace {

/// The recording, the channel, the speaker, the start and the end.
constexpr size_t kStmFields = 5;

std::optional<int64_t> stm_channel(std::string_view field) {
  if (field == "A" || field == "a") return 0;
  if (field == "B" || field == "b") return 1;
  const std::optional<int64_t> number = text::parse_count(field);
  return number ? std::optional(std::max<int64_t>(*number - 1, 0)) : std::nullopt;
}

/// Without the label in angle brackets, and without TED-LIUM's marks: a pronunciation's number as
/// in `the(2)`, and the segment's name in parentheses at the end.
std::string stm_words(std::vector<std::string_view> fields) {
  const auto is_name = [&](std::string_view field) {
    return field.starts_with('(') && field.substr(1).starts_with(fields.front());
  };
  if (is_name(fields.back())) fields.pop_back();
  std::string words;
  for (size_t i = kStmFields; i < fields.size(); ++i) {
    std::string_view word = fields[i];
    if (i == kStmFields && word.starts_with('<') && word.ends_with('>')) continue;
    const size_t open = word.rfind('(');
    if (open != word.npos && open > 0 && word.ends_with(')') &&
        text::parse_count(word.substr(open + 1, word.size() - open - 2))) {
      word = word.substr(0, open);
    }
    words.append(words.empty() ? "" : " ").append(word);
  }
  return words;
}

bool has_stm_times(const std::vector<std::string_view>& fields) {
  return fields.size() >= kStmFields && parse_finite(fields[3]) >= 0 &&
         parse_finite(fields[4]) >= parse_finite(fields[3]);
}

}  // namespace

bool is_stm_line(std::string_view line) {
  const std::vector<std::string_view> fields = text::split_words(line);
  // Whole numbers could be spoken digits.
  return has_stm_times(fields) &&
         (fields[3].find('.') != line.npos || fields[4].find('.') != line.npos) &&
         (stm_channel(fields[1]) || fields[1] == "NA");
}

Corpus read_stm(const SourceOptions& options) {
  Corpus corpus{.layout = "STM"};
  for_each_entry(options.source, [&](std::string_view line, const std::string& where) {
    if (line.starts_with(";;")) return;
    const std::vector<std::string_view> fields = text::split_words(line);
    if (!has_stm_times(fields)) {
      throw UserError({.what = fmt::format("this is no line of an STM file: '{}'", shortened(line)),
                       .where = where,
                       .fix = "write each like 'talk 1 speaker 0.50 2.75 the words'"});
    }
    const std::string words = stm_words(fields);
    if (lower_case(words) == "ignore_time_segment_in_scoring") {
      corpus.omissions.push_back({.reason = "marked as not to be scored", .where = where});
      return;
    }
    corpus.utterances.push_back(
        {.where = where,
         .audio = fields[0],
         .text = words,
         .speaker = std::string(fields[2]),
         .segment = Segment{*parse_finite(fields[3]), parse_finite(fields[4])},
         .channel = stm_channel(fields[1])});
  });
  return corpus;
}

}  // namespace fairtrain::prepare
