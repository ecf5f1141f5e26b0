#include "fairtrain/prepare/sources/source.h"

#include <algorithm>
#include <fstream>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/prepare/sources/locate.h"
#include "fairtrain/prepare/sources/readers.h"
#include "fairtrain/prepare/sources/split_names.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;
using Reader = Corpus (*)(const SourceOptions&);

[[noreturn]] void refuse_format(std::string_view format, const fs::path& file) {
  throw UserError({.what = fmt::format("{} cannot be the source", format),
                   .where = file.string(),
                   .fix = "name a folder of recordings, or a CSV, TSV or JSON Lines file; unpack "
                          "an archive first. --help lists the layouts"});
}

/// The reader that the file's ending calls for; nullptr if the ending does not tell.
Reader reader_for_name(const fs::path& file) {
  if (has_ending(file, {".json", ".jsonl", ".jsonl.gz", ".json.gz"})) return read_json;
  if (has_ending(file, {".stm"})) return read_stm;
  if (has_ending(file, {".srt", ".vtt"})) return read_subtitles;
  if (has_ending(file, {".parquet"})) return read_parquet;
  if (has_tar_ending(file)) return read_webdataset;
  if (audio::has_audio_extension(file) ||
      has_ending(file,
                 {".gz",  ".bz2",  ".xz",   ".zst", ".zip",      ".7z",   ".rar", ".arrow", ".xlsx",
                  ".xls", ".ods",  ".docx", ".pdf", ".textgrid", ".eaf",  ".trs", ".xml",   ".html",
                  ".ctm", ".rttm", ".cha",  ".ass", ".ssa",      ".yaml", ".yml"})) {
    refuse_format(fmt::format("a {} file", lower_case(file.extension().native())), file);
  }
  return nullptr;
}

/// A recording, a channel, a start, a duration and one word, perhaps with a confidence.
bool is_ctm_line(std::string_view line) {
  const std::vector<std::string_view> fields = text::split_fields(line);
  const auto is_time = [](std::string_view field) {
    return field.find('.') != field.npos && parse_finite(field);
  };
  return (fields.size() == 5 || fields.size() == 6) && fields[1].size() == 1 &&
         is_time(fields[2]) && is_time(fields[3]);
}

Reader reader_for_content(const fs::path& file) {
  if (!is_file(file)) return read_table;  // A pipe can be read only once.
  std::string head(4096, '\0');
  head.resize(std::ifstream(file, std::ios::binary).read(head.data(), std::ssize(head)).gcount());
  if (head.starts_with("PAR1") && head.find('\0') != head.npos) return read_parquet;
  if (head.size() > 262 && head.substr(257, 5) == "ustar") return read_webdataset;
  const bool is_utf16 = head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
  if (head.find('\0') != head.npos && !is_utf16 && !has_ending(file, {".csv", ".tsv"})) {
    refuse_format("a binary file", file);
  }

  std::vector<std::string_view> lines = split_at(head, '\n');
  std::erase_if(lines, [](auto line) { return trim(line).empty() || line.starts_with(";;"); });
  lines.resize(std::min<size_t>(lines.size(), 3));
  if (lines.empty()) return read_table;
  const auto has = [&](std::string_view part) {
    return std::ranges::any_of(lines, [&](auto line) { return line.find(part) != line.npos; });
  };
  if (has("ooTextFile")) refuse_format("a Praat TextGrid", file);
  if (has("<?xml")) refuse_format("an XML file", file);
  if (has("WEBVTT") || has(" --> 00:")) return read_subtitles;
  if (lines.front().starts_with("{\"")) return read_json;
  if (has_ending(file, {".csv", ".tsv"})) return read_table;
  if (std::ranges::all_of(lines, is_stm_line)) return read_stm;
  if (std::ranges::all_of(lines, is_ctm_line)) refuse_format("a CTM file", file);
  return read_table;
}

}  // namespace

Corpus read_source(SourceOptions options) {
  std::error_code absent;
  if (!options.audio_folder.empty() && !fs::is_directory(options.audio_folder, absent)) {
    throw UserError({.what = "--audio is not a folder",
                     .where = options.audio_folder.string(),
                     .fix = "name the folder that the source's paths are relative to"});
  }
  if (options.source.filename() == "wav.scp") options.source = home_of(options.source);
  const fs::path root =
      options.audio_folder.empty() ? home_of(options.source) : options.audio_folder;
  options.index = std::make_shared<AudioIndex>(root);
  if (fs::is_directory(options.source, absent)) return read_folder(options);
  if (!options.transcribed && audio::has_audio_extension(options.source)) {
    return {.layout = "one recording", .utterances = {{.audio = options.source}}};
  }
  Corpus corpus = read_listing(options);
  split_by_folders(corpus, root);
  return corpus;
}

Corpus read_listing(const SourceOptions& options) {
  Reader read =
      fs::is_directory(options.source) ? read_kaldi_folder : reader_for_name(options.source);
  if (read == nullptr) read = reader_for_content(options.source);
  Corpus corpus = read(options);
  locate_recordings(corpus, options);
  return corpus;
}

Corpus read_name_list(const SourceOptions& options) {
  Corpus corpus{.layout = "a list of names and transcripts"};
  for_each_entry(options.source, [&](std::string_view line, const std::string& where) {
    if (line.starts_with(';') || line.starts_with('#')) return;
    auto [name, words] = split_first_field(line);
    if (name.ends_with(':')) name.remove_suffix(1);
    corpus.utterances.push_back({.where = where, .audio = name, .text = std::string(words)});
  });
  return corpus;
}

bool has_ending(const fs::path& file, std::initializer_list<std::string_view> endings) {
  const std::string name = lower_case(file.filename().native());
  return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

bool has_tar_ending(const fs::path& file) {
  return has_ending(file, {".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"});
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
