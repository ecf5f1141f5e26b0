// WebDataset: a tar file in which the members that share a key, such as 17.flac and 17.txt, are one
// sample.

#include <map>
#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/limits.h"
#include "fairtrain/prepare/sources/archive.h"
#include "fairtrain/prepare/sources/columns.h"
#include "fairtrain/prepare/sources/json_records.h"
#include "fairtrain/prepare/sources/readers.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;

struct Sample {
  std::optional<std::string> text;
  std::string speaker;
  int64_t recordings = 0;
};

using Samples = std::map<std::string, Sample>;

/// A member's key and field: its name before and after the first dot of its last part.
std::pair<std::string, std::string> key_and_field(const std::string& member) {
  const size_t dot = std::min(member.find('.', member.rfind('/') + 1), member.size());
  return {member.substr(0, dot), member.substr(std::min(dot + 1, member.size()))};
}

/// Such as the `._NAME` that macOS adds for each file.
bool is_hidden_member(const fs::path& member) {
  return member.filename().native().starts_with('.');
}

void take_json_member(std::string_view content, const std::string& where,
                      const SourceOptions& options, Sample& sample) {
  const RecordCells cells(parse_record(content, where));
  const Columns columns = find_columns(cells.keys, options);
  if (columns.text && !sample.text) sample.text = cells.values[*columns.text];
  if (columns.speaker) sample.speaker = cells.values[*columns.speaker];
}

/// Reads all but the audio.
Samples read_samples_text(const SourceOptions& options) {
  Samples samples;
  std::set<std::string> unread;
  Archive shard(options.source, Archive::Kind::kTar);
  while (const std::optional<std::string> member = shard.next_member()) {
    if (is_hidden_member(*member)) continue;
    const auto [key, field] = key_and_field(*member);
    // A field's name may have a type after it, as in "text.txt".
    const std::string name = field.substr(0, field.find('.'));
    const Columns column = find_columns({name}, options);
    const auto content = [&] { return std::string(trim(shard.content(config::kMaxMegabytes))); };
    if (audio::has_audio_extension(*member)) {
      ++samples[key].recordings;
    } else if (has_ending(*member, {".json"})) {
      take_json_member(content(), fmt::format("{}, '{}'", options.source.string(), *member),
                       options, samples[key]);
    } else if (column.text) {
      samples[key].text = content();
    } else if (column.speaker) {
      samples[key].speaker = content();
    } else if (unread.size() < 10) {
      unread.insert(field.empty() ? key : '.' + field);
    }
  }
  if (!unread.empty()) {
    log::info("not read in {}: {}", options.source.string(), fmt::join(unread, ", "));
  }
  return samples;
}

}  // namespace

Corpus read_webdataset(const SourceOptions& options) {
  // The text comes first, so that nothing is unpacked from a file that is refused.
  const Samples samples = read_samples_text(options);
  const auto is_usable = [&](const Sample& sample) {
    return !options.transcribed || (sample.recordings == 1 && sample.text);
  };
  if (std::ranges::none_of(samples, is_usable, &Samples::value_type::second)) {
    throw UserError(
        {.what = "this tar file is no WebDataset shard: no recording in it has a transcript of the "
                 "same name, such as NAME.txt or NAME.json",
         .where = options.source.string(),
         .fix = "unpack it, and name the corpus's folder as the source; or name the transcripts' "
                "ending or JSON key with --text-column; or add --no-transcripts"});
  }

  Corpus corpus{.layout = "WebDataset shards"};
  const auto where = [&](const std::string& name) {
    return fmt::format("{}, '{}'", options.source.string(), name);
  };
  Archive shard(options.source, Archive::Kind::kTar);
  while (const std::optional<std::string> member = shard.next_member()) {
    if (is_hidden_member(*member) || !audio::has_audio_extension(*member)) continue;
    const auto sample = samples.find(key_and_field(*member).first);
    if (sample == samples.end() || !is_usable(sample->second)) continue;
    corpus.utterances.push_back(
        {.where = where(*member),
         .audio = unpack_recording(shard.content(kMostRecordingMegabytes), *member, options.source,
                                   options.unpacked_folder),
         .text = sample->second.text.value_or(""),
         .speaker = sample->second.speaker});
  }
  for (const auto& [key, sample] : samples) {
    if (is_usable(sample)) continue;
    corpus.omissions.push_back({.reason = sample.recordings == 0 ? "no audio file is named"
                                          : sample.recordings > 1
                                              ? "several recordings with one key"
                                              : "no transcript",
                                .where = where(key)});
  }
  return corpus;
}

}  // namespace fairtrain::prepare
