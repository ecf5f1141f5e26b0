// A Kaldi data folder: wav.scp and text, with segments and utt2spk where they exist.

#include <charconv>
#include <cmath>
#include <map>

#include "fairtrain/base/error.h"
#include "fairtrain/prepare/sources.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;

struct Entry {
  std::string value;
  std::string where;
};

using Entries = std::map<std::string, Entry, std::less<>>;

Entries read_entries(const fs::path& file) {
  Entries entries;
  for_each_entry(file, [&](std::string_view line, const std::string& where) {
    const auto [id, value] = split_first_field(line);
    const auto [first, is_new] = entries.emplace(id, Entry{std::string(value), where});
    if (!is_new) {
      throw UserError({.what = fmt::format("the id '{}' appears twice", id),
                       .where = fmt::format("{} and {}", first->second.where, where),
                       .fix = "give each line an id of its own"});
    }
  });
  return entries;
}

Entries read_if_present(const fs::path& file) {
  return fs::exists(file) ? read_entries(file) : Entries();
}

void refuse_commands(const Entries& recordings) {
  for (const auto& [id, entry] : recordings) {
    if (!entry.value.ends_with('|') && !entry.value.starts_with('|')) continue;
    throw UserError(
        {.what = fmt::format("'{}' is a piped command, and those are never run", entry.value),
         .where = entry.where,
         .fix = "put the audio file's path there; FLAC, SPHERE, MP3 and other sample rates need no "
                "converting"});
  }
}

std::optional<double> parse_seconds(std::string_view field) {
  double seconds = 0;
  const auto [stop, error] = std::from_chars(field.data(), field.data() + field.size(), seconds);
  const bool whole = error == std::errc() && stop == field.data() + field.size();
  return whole && std::isfinite(seconds) ? std::optional(seconds) : std::nullopt;
}

Segment parse_segment(const Entry& entry) {
  const std::vector<std::string_view> fields = text::split_fields(entry.value);
  if (fields.size() == 3) {
    const auto start = parse_seconds(fields[1]), end = parse_seconds(fields[2]);
    if (start >= 0 && end == -1) return {.start_seconds = *start};
    if (start >= 0 && end >= start) return {.start_seconds = *start, .end_seconds = end};
  }
  throw UserError(
      {.what = fmt::format("expected a recording, a start and an end, found '{}'", entry.value),
       .where = entry.where,
       .fix = "write each line like 'utt1 rec1 0.50 2.75', in seconds"});
}

}  // namespace

Corpus read_kaldi_folder(const SourceOptions& options) {
  const Entries recordings = read_entries(options.source / "wav.scp");
  refuse_commands(recordings);
  const Entries transcripts = read_entries(options.source / "text");
  const Entries segments = read_if_present(options.source / "segments");
  const Entries speakers = read_if_present(options.source / "utt2spk");

  Corpus corpus{.layout = "a Kaldi folder"};
  for (const auto& [id, transcript] : transcripts) {
    Utterance utterance{.where = transcript.where, .text = transcript.value};
    std::string_view recording = id;
    if (const auto segment = segments.find(id); segment != segments.end()) {
      utterance.segment = parse_segment(segment->second);
      recording = split_first_field(segment->second.value).first;
    }
    const auto audio = recordings.find(recording);
    if (audio == recordings.end() || (!segments.empty() && !utterance.segment)) {
      corpus.omissions.push_back({"not in wav.scp or segments", transcript.where, id});
      continue;
    }
    utterance.audio = locate_audio(audio->second.value, options);
    if (const auto speaker = speakers.find(id); speaker != speakers.end()) {
      utterance.speaker = speaker->second.value;
    }
    corpus.utterances.push_back(std::move(utterance));
  }
  for (const auto& [id, entry] : segments.empty() ? recordings : segments) {
    if (!transcripts.contains(id)) corpus.omissions.push_back({"no transcript", entry.where, id});
  }
  return corpus;
}

}  // namespace fairtrain::prepare
