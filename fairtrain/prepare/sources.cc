#include "fairtrain/prepare/sources.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;

std::string extension_of(const fs::path& file) { return lower_case(file.extension().native()); }

Corpus read_file_source(const SourceOptions& options) {
  const std::string extension = extension_of(options.source);
  if (extension == ".json" || extension == ".jsonl") return read_json_lines(options);
  if (audio::has_audio_extension(options.source) || extension == ".gz" || extension == ".zip" ||
      extension == ".xlsx" || extension == ".parquet") {
    throw UserError({.what = fmt::format("a {} file cannot be the source", extension),
                     .where = options.source.string(),
                     .fix = "name a folder of recordings, or a CSV, TSV or JSON Lines file; unpack "
                            "an archive first"});
  }
  return read_table(options);
}

/// Adds the recordings that no transcript names to the omissions.
void note_untranscribed(const std::vector<fs::path>& files, Corpus& corpus) {
  std::set<fs::path> named;
  for (const Utterance& utterance : corpus.utterances) named.insert(utterance.audio);
  for (const fs::path& file : files) {
    if (audio::has_audio_extension(file) && !named.contains(file)) {
      corpus.omissions.push_back({.reason = "no transcript", .where = file.string()});
    }
  }
}

Corpus read_librispeech(const std::vector<fs::path>& files) {
  Corpus corpus{.layout = "LibriSpeech's layout"};
  for (const fs::path& file : files) {
    if (!file.native().ends_with(".trans.txt")) continue;
    const std::string name = file.filename().string();
    Corpus chapter = read_name_list({.source = file, .audio_folder = file.parent_path()});
    for (Utterance& utterance : chapter.utterances) {
      utterance.speaker = name.substr(0, name.find_first_of("-."));
      corpus.utterances.push_back(std::move(utterance));
    }
  }
  return corpus;
}

Corpus read_text_beside_audio(const std::vector<fs::path>& files) {
  Corpus corpus{.layout = "audio with a text file beside each"};
  for (const fs::path& file : files) {
    if (!audio::has_audio_extension(file)) continue;
    const std::string stem = fs::path(file).replace_extension().string();
    for (const std::string& name : {stem + ".txt", stem + ".TXT", stem + ".lab",
                                    stem + ".normalized.txt", file.string() + ".txt"}) {
      if (!is_file(name)) continue;
      Utterance utterance{.where = name, .audio = file};
      for_each_entry(name, [&](std::string_view line, const std::string& /*where*/) {
        utterance.text.append(utterance.text.empty() ? "" : " ").append(line);
      });
      corpus.utterances.push_back(std::move(utterance));
      break;
    }
  }
  return corpus;
}

/// The folder's one table.
Corpus read_table_in(const std::vector<fs::path>& files, SourceOptions options) {
  std::vector<std::string> tables;
  for (const fs::path& file : files) {
    const std::string extension = extension_of(file);
    if (extension == ".csv" || extension == ".tsv" || extension == ".jsonl" ||
        extension == ".json") {
      tables.push_back(file.string());
    }
  }
  const auto is_metadata = [](const fs::path& table) { return table.stem() == "metadata"; };
  if (std::ranges::any_of(tables, is_metadata)) std::erase_if(tables, std::not_fn(is_metadata));
  if (tables.size() > 1) {
    tables.resize(std::min<size_t>(tables.size(), 12));
    throw UserError({.what = "the folder holds several tables",
                     .where = options.source.string(),
                     .fix = fmt::format("name one as the source: {}", fmt::join(tables, ", "))});
  }
  if (tables.empty()) {
    throw UserError(
        {.what = fmt::format("found {} audio files and no transcripts",
                             std::ranges::count_if(files, audio::has_audio_extension)),
         .where = options.source.string(),
         .fix = "put NAME.txt beside each NAME.wav, or name a CSV or TSV file of paths and text as "
                "the source; --help lists the layouts"});
  }
  options.source = tables.front();
  return read_file_source(options);
}

}  // namespace

Corpus read_source(const SourceOptions& options) {
  std::error_code absent;
  if (!options.audio_folder.empty() && !fs::is_directory(options.audio_folder, absent)) {
    throw UserError({.what = "--audio is not a folder",
                     .where = options.audio_folder.string(),
                     .fix = "name the folder that the source's paths are relative to"});
  }
  if (!fs::is_directory(options.source, absent)) return read_file_source(options);
  if (is_file(options.source / "wav.scp")) return read_kaldi_folder(options);

  const std::vector<fs::path> files = files_under(options.source);
  Corpus corpus = read_librispeech(files);
  if (corpus.utterances.empty()) corpus = read_text_beside_audio(files);
  if (corpus.utterances.empty()) return read_table_in(files, options);
  note_untranscribed(files, corpus);
  return corpus;
}

Corpus read_name_list(const SourceOptions& options) {
  Corpus corpus{.layout = "a list of names and transcripts"};
  for_each_entry(options.source, [&](std::string_view line, const std::string& where) {
    if (line.starts_with(';') || line.starts_with('#')) return;
    auto [name, words] = split_first_field(line);
    if (name.ends_with(':')) name.remove_suffix(1);
    corpus.utterances.push_back(
        {.where = where, .audio = locate_audio(name, options), .text = std::string(words)});
  });
  return corpus;
}

fs::path locate_audio(std::string_view name, const SourceOptions& options) {
  std::error_code absent;
  const fs::path home =
      fs::is_directory(options.source, absent) ? options.source : options.source.parent_path();
  std::vector<fs::path> folders = {home, home / "clips", home / "wavs", home / "audio", ""};
  if (!options.audio_folder.empty()) folders = {options.audio_folder};
  std::string from_windows(name);
  std::ranges::replace(from_windows, '\\', '/');
  for (const fs::path& folder : folders) {
    if (is_file(folder / name)) return folder / name;
    fs::path file = folder / from_windows;
    if (is_file(file)) return file;
    if (audio::has_audio_extension(file)) continue;
    for (const std::string_view extension : audio::kExtensions) {
      if (fs::path whole = fs::path(file).concat(extension); is_file(whole)) return whole;
    }
  }
  return folders.front() / name;
}

void for_each_entry(const fs::path& file,
                    const std::function<void(std::string_view, const std::string&)>& visit) {
  for_each_line(file, [&](std::string_view line, int64_t number) {
    line = trim(line);
    if (!line.empty()) visit(line, fmt::format("{}:{}", file.string(), number));
  });
}

std::pair<std::string_view, std::string_view> split_first_field(std::string_view line) {
  const size_t gap = std::min(line.find_first_of(kWhitespace), line.size());
  return {line.substr(0, gap), trim(line.substr(gap))};
}

}  // namespace fairtrain::prepare
