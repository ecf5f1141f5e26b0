#include "fairtrain/prepare/sources/columns.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/prepare/sources/split_names.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::prepare {
namespace {

std::optional<size_t> find_column(const std::vector<std::string>& header, const std::string& chosen,
                                  std::vector<std::string_view> names) {
  const auto plain = [](std::string_view name) {
    std::string lower = text::with_case(trim(name), text::LetterCase::kLower);
    std::erase_if(lower, [](char letter) { return letter == '_' || letter == ' '; });
    return lower;
  };
  if (!chosen.empty()) names = {chosen};
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(header, plain(name), plain);
    if (found != header.end()) return found - header.begin();
  }
  return std::nullopt;
}

std::optional<double> parse_seconds(std::string_view cell) {
  const std::optional<double> seconds = parse_finite(cell);
  return seconds >= 0 ? seconds : std::nullopt;
}

}  // namespace

Columns find_columns(const std::vector<std::string>& header, const SourceOptions& options) {
  Columns columns{
      .audio = find_column(header, options.audio_column,
                           {"audio_filepath", "path", "file_name", "audio_path", "file_path",
                            "wav_filename", "audio_file", "audio", "wav", "file"}),
      .text = find_column(header, options.text_column,
                          {"text", "sentence", "transcription", "transcript", "normalized_text",
                           "wrd", "words", "txt"}),
      .speaker = find_column(header, options.speaker_column,
                             {"speaker", "speaker_id", "client_id", "spk_id"}),
      .split = find_column(header, "", {"split"}),
      .start = find_column(header, options.start_column, {"offset"}),
      .end = find_column(header, options.end_column, {}),
      .duration = find_column(header, "", {"duration"})};
  // VoxPopuli names each recording by its id alone.
  if (!columns.audio && options.audio_column.empty() && find_column(header, "raw_text", {})) {
    columns.audio = find_column(header, "id", {});
  }
  // Corpora give these in samples or in seconds, and some of a recording that is already cut.
  if (!columns.start && !columns.end) {
    columns.unread_time = find_column(
        header, "", {"start", "start_time", "begin", "begin_time", "end", "end_time", "stop"});
  }
  return columns;
}

std::optional<Columns> numbered_columns(const SourceOptions& options) {
  int numbers = 0, names = 0;
  const auto column = [&](const std::string& flag) -> std::optional<size_t> {
    if (flag.empty()) return std::nullopt;
    const std::optional<int64_t> number = text::parse_count(flag);
    ++(number >= 1 ? numbers : names);
    return number.value_or(1) - 1;
  };
  const Columns columns{.audio = column(options.audio_column),
                        .text = column(options.text_column),
                        .speaker = column(options.speaker_column),
                        .start = column(options.start_column),
                        .end = column(options.end_column)};
  return numbers > 0 && names == 0 ? std::optional(columns) : std::nullopt;
}

void require_named_columns(const std::vector<std::string>& header, const SourceOptions& options,
                           const std::string& where) {
  for (const auto& [flag, name] : {std::pair("audio", options.audio_column),
                                   {"text", options.text_column},
                                   {"speaker", options.speaker_column},
                                   {"start", options.start_column},
                                   {"end", options.end_column}}) {
    if (name.empty() || find_column(header, name, {})) continue;
    throw UserError(
        {.what = fmt::format("there is no column '{}'", name),
         .where = where,
         .fix = header.empty()
                    ? fmt::format("give --{}-column a number, or the table a header", flag)
                    : fmt::format("give --{}-column one of: {}", flag,
                                  shortened(fmt::to_string(fmt::join(header, ", ")), 1000))});
  }
}

void notice_unread_time(const std::string& column) {
  log::notice(
      "the column '{}' is not used: each transcript is taken for its whole file. If a row is a "
      "part of its file, name the columns with its seconds in --start-column and --end-column",
      column);
}

Utterance read_cells(const std::vector<std::string>& cells, const Columns& columns,
                     const std::string& where) {
  const auto seconds_in = [&](std::optional<size_t> column) -> std::optional<double> {
    if (!column || cells[*column].empty()) return std::nullopt;
    if (const auto seconds = parse_seconds(cells[*column])) return seconds;
    throw UserError({.what = fmt::format("'{}' is no time", cells[*column]),
                     .where = where,
                     .fix = "give it in seconds, such as 12.5"});
  };
  Utterance utterance{.where = where,
                      .audio = cells[columns.audio.value()],
                      .text = columns.text ? cells[*columns.text] : "",
                      .speaker = columns.speaker ? cells[*columns.speaker] : ""};
  if (columns.split) utterance.split = split_named_in(cells[*columns.split]);
  const std::optional<double> start = seconds_in(columns.start);
  std::optional<double> end = seconds_in(columns.end);
  if (!start && !end) {
    if (columns.duration) {
      utterance.stated_seconds = parse_seconds(cells[*columns.duration]).value_or(0);
    }
    return utterance;
  }
  if (const auto duration = end ? std::nullopt : seconds_in(columns.duration); duration > 0) {
    end = *start + *duration;
  }
  if (end && *end <= start.value_or(0)) {
    throw UserError(
        {.what = fmt::format("a part ends at {} s, and does not begin before that", *end),
         .where = where,
         .fix = "correct the row; --end-column is for a time, not for a length"});
  }
  utterance.segment = {.start_seconds = start.value_or(0), .end_seconds = end};
  return utterance;
}

}  // namespace fairtrain::prepare
