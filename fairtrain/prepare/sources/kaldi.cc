// A Kaldi data folder: wav.scp and text, with segments and utt2spk where they exist.

#include <map>

#include "fairtrain/base/error.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/prepare/sources/decode_command.h"
#include "fairtrain/prepare/sources/readers.h"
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

DecodedFile parse_recording(const Entry& entry) {
  if (!entry.value.ends_with('|') && !entry.value.starts_with('|')) return {.file = entry.value};
  if (std::optional<DecodedFile> decoded = parse_decode_command(entry.value)) return *decoded;
  throw UserError(
      {.what = fmt::format("'{}' is a piped command that may do more than decode one file, and "
                           "commands are never run",
                           shortened(entry.value)),
       .where = entry.where,
       .fix = "put the audio file's path there; FLAC, SPHERE, MP3 and other sample rates need no "
              "converting"});
}

/// Fills in the segment and the channel.
void parse_segment(const Entry& entry, Utterance& utterance) {
  const std::vector<std::string_view> fields = text::split_fields(entry.value);
  if (fields.size() == 4) utterance.channel = text::parse_count(fields[3]);
  if (fields.size() == 3 || utterance.channel) {
    const auto start = parse_finite(fields[1]), end = parse_finite(fields[2]);
    if (start >= 0 && (end == -1 || end >= start)) {
      utterance.segment = {.start_seconds = *start, .end_seconds = end == -1 ? std::nullopt : end};
      return;
    }
  }
  throw UserError(
      {.what = fmt::format("expected a recording, a start and an end, found '{}'", entry.value),
       .where = entry.where,
       .fix = "write each line like 'utt1 rec1 0.50 2.75', in seconds; a channel, from 0, may "
              "follow"});
}

}  // namespace

Corpus read_kaldi_folder(const SourceOptions& options) {
  const Entries recordings = read_entries(options.source / "wav.scp");
  const Entries segments = read_if_present(options.source / "segments");
  // Without transcripts, only their ids matter.
  const Entries transcripts = options.transcribed ? read_entries(options.source / "text")
                              : segments.empty()  ? recordings
                                                  : segments;
  const Entries speakers = read_if_present(options.source / "utt2spk");

  Corpus corpus{.layout = "a Kaldi folder"};
  for (const auto& [id, transcript] : transcripts) {
    Utterance utterance{.where = transcript.where, .text = transcript.value};
    std::string_view recording = id;
    if (const auto segment = segments.find(id); segment != segments.end()) {
      parse_segment(segment->second, utterance);
      recording = split_first_field(segment->second.value).first;
    }
    const auto audio = recordings.find(recording);
    if (audio == recordings.end() || (!segments.empty() && !utterance.segment)) {
      corpus.omissions.push_back({"not in wav.scp or segments", transcript.where, id});
      continue;
    }
    const DecodedFile decoded = parse_recording(audio->second);
    utterance.audio = decoded.file;
    if (decoded.channel) utterance.channel = decoded.channel;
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
