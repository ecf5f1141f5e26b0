// SubRip and WebVTT: each cue is an utterance.

#include <algorithm>
#include <array>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/prepare/sources/locate.h"
#include "fairtrain/prepare/sources/readers.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

struct Cue {
  std::string where;
  Segment times;
  std::vector<std::string> lines;
};

/// Reads [hours:]minutes:seconds, with a comma or a point before the fraction.
std::optional<double> parse_clock(std::string_view field) {
  const std::string clock = replace_all(field, ",", ".");
  const std::vector<std::string_view> parts = split_at(clock, ':');
  if (parts.size() < 2 || parts.size() > 3) return std::nullopt;
  double seconds = 0;
  for (const std::string_view part : parts) {
    const std::optional<double> number = parse_finite(part);
    if (!(number >= 0 && number < 1e6)) return std::nullopt;
    seconds = 60 * seconds + *number;
  }
  return seconds;
}

/// Nothing for a line of text, which may have an arrow too.
std::optional<Segment> parse_cue_times(std::string_view line, const std::string& where) {
  const size_t arrow = line.find("-->");
  if (arrow == line.npos) return std::nullopt;
  const auto start = parse_clock(trim(line.substr(0, arrow)));
  const auto end = parse_clock(split_first_field(trim(line.substr(arrow + 3))).first);
  if (start && end) return Segment{*start, end};
  if (!start && !end) return std::nullopt;
  throw UserError({.what = fmt::format("cannot read the times '{}'", shortened(line)),
                   .where = where,
                   .fix = "write them like 00:01:02,500 --> 00:01:04,000"});
}

std::vector<Cue> read_cues(const std::filesystem::path& file) {
  std::vector<Cue> cues;
  bool in_cue = false;
  for_each_line(file, [&](std::string_view line, int64_t number) {
    const std::string where = fmt::format("{}:{}", file.string(), number);
    if (const std::optional<Segment> times = parse_cue_times(line, where)) {
      // With no blank line between two cues, the second's number has gone to the first.
      if (in_cue && !cues.back().lines.empty() && text::parse_count(cues.back().lines.back())) {
        cues.back().lines.pop_back();
      }
      cues.push_back({.where = where, .times = *times});
      in_cue = true;
    } else if (trim(line).empty()) {
      // YouTube begins a cue with a line that holds one space.
      in_cue = in_cue && !line.empty() && cues.back().lines.empty();
    } else if (in_cue) {
      cues.back().lines.emplace_back(trim(line));
    }
  });
  return cues;
}

/// A line without its tags, such as <i> or {\an8}. A voice tag gives the speaker.
std::string without_tags(std::string_view line, std::string& speaker) {
  std::string text;
  for (size_t open = 0; (open = line.find_first_of("<{")) != line.npos;) {
    const size_t close = line.find_first_of("<>{}", open + 1);
    const bool is_tag = close != line.npos && line[open + 1] != ' ' &&
                        (line[open] == '<' ? line[close] == '>' : line[open + 1] == '\\');
    const std::string_view tag = line.substr(open, close - open);
    if (is_tag && (tag.starts_with("<v ") || tag.starts_with("<v."))) {
      speaker = split_first_field(tag).second;
    }
    text += line.substr(0, is_tag ? open : open + 1);
    if (is_tag && tag.starts_with("<br")) text += ' ';
    line.remove_prefix((is_tag ? close : open) + 1);
  }
  text += line;
  constexpr auto kEntities =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"&lt;", "<"},
                                                                    {"&gt;", ">"},
                                                                    {"&nbsp;", " "},
                                                                    {"&quot;", "\""},
                                                                    {"&apos;", "'"},
                                                                    {"&#39;", "'"},
                                                                    {"&lrm;", ""},
                                                                    {"&rlm;", ""},
                                                                    {"&amp;", "&"}});
  for (const auto& [entity, character] : kEntities) text = replace_all(text, entity, character);
  return text;
}

/// YouTube's automatic captions time each word, and show every line again above the next.
bool are_rolling(const std::vector<Cue>& cues) {
  return std::ranges::any_of(cues, [](const Cue& cue) {
    return !cue.lines.empty() && cue.lines.back().find("><c>") != std::string::npos;
  });
}

/// `talk.en.vtt` belongs to `talk`, unless there is a recording `talk.en`.
std::filesystem::path recording_name(const SourceOptions& options) {
  const std::filesystem::path name = options.source.stem();
  const bool is_there = !name.has_extension() || find_directly(name, options) ||
                        !options.index->find(name, home_of(options.source)).empty();
  return is_there ? name : name.stem();
}

}  // namespace

Corpus read_subtitles(const SourceOptions& options) {
  const std::vector<Cue> cues = read_cues(options.source);
  if (cues.empty()) {
    throw UserError({.what = "the subtitle file has no cues",
                     .where = options.source.string(),
                     .fix = "each needs a line like 00:01:02,500 --> 00:01:04,000"});
  }
  const std::filesystem::path recording = recording_name(options);
  const bool rolling = are_rolling(cues);
  Corpus corpus{.layout = "subtitles"};
  std::string shown_before;
  for (const Cue& cue : cues) {
    Utterance utterance{.where = cue.where, .audio = recording, .segment = cue.times};
    for (const std::string& line : cue.lines) {
      std::string words = without_tags(line, utterance.speaker);
      if (rolling && &line == &cue.lines.front() && words == shown_before) continue;
      utterance.text.append(utterance.text.empty() ? "" : " ").append(words);
      shown_before = std::move(words);
    }
    if (rolling && utterance.text.empty()) continue;
    if (cue.times.end_seconds <= cue.times.start_seconds) {
      corpus.omissions.push_back({.reason = "a cue that lasts no time", .where = cue.where});
    } else {
      corpus.utterances.push_back(std::move(utterance));
    }
  }
  return corpus;
}

}  // namespace fairtrain::prepare
