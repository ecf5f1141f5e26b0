#include "fairtrain/data/manifest.h"

#include <optional>

#include "fairtrain/audio/slice.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/random.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::data {
namespace {

namespace fs = std::filesystem;

/// The root is looked for among this many lines.
constexpr int64_t kLongestHead = 20;

struct Row {
  std::string_view name;
  int64_t samples;
};

/// The count is the last field of the trimmed line, so a path may hold spaces.
std::optional<Row> parse_row(std::string_view line) {
  const auto row = text::split_off_count(line);
  if (!row || row->first.find('\t') != std::string_view::npos) return std::nullopt;
  return Row{.name = row->first, .samples = row->second};
}

/// Tells "a.wav 16000" from a folder such as "recordings 2".
bool looks_like_a_row(std::string_view line) {
  const std::optional<Row> row = parse_row(line);
  return row && (line.find('\t') != std::string_view::npos || fs::path(row->name).has_extension());
}

/// A spreadsheet pads the root's line to two cells.
std::string_view without_padding(std::string_view line) {
  return line.substr(0, line.size() - (line.ends_with(',') || line.ends_with(';') ? 1 : 0));
}

/// Which of the lines above the first row is the root: the last that names a folder, or else the
/// first.
int64_t place_of_root(const std::vector<std::string>& head, const fs::path& tsv) {
  // Below a row, a folder would be a row that has lost its count.
  if (!head.empty() && looks_like_a_row(head.front())) return 0;
  for (int64_t place = std::ssize(head) - 1; place > 0; --place) {
    const fs::path stated = without_padding(head[place]);
    std::error_code ignored;
    if (!stated.empty() && (fs::is_directory(tsv.parent_path() / stated, ignored) ||
                            fs::is_directory(stated, ignored))) {
      return place;
    }
  }
  return 0;
}

}  // namespace

Manifest Manifest::read(const fs::path& tsv) {
  Manifest manifest;
  manifest.file_ = tsv;
  std::vector<std::string> head;
  std::optional<std::string> root;
  const auto end_head = [&] {
    const int64_t place = place_of_root(head, tsv);
    root = head.empty() ? "" : without_padding(head[place]);
    manifest.first_row_line_ = place + 2;
    if (place > 0) {
      log::notice("{}: the lines above this root are taken for a title, which fairseq cannot read",
                  manifest.where(-1));
    }
    for (int64_t i = place + 1; i < std::ssize(head); ++i) manifest.add_row(head[i], i + 1);
  };
  manifest.lines_.emplace(tsv, [&](std::string_view line, int64_t number) {
    if (!root && (number == 1 || (number <= kLongestHead && !looks_like_a_row(line)))) {
      head.emplace_back(line);
      return;
    }
    if (!root) end_head();
    manifest.add_row(line, number);
  });
  if (!root) end_head();
  manifest.root_ = manifest.find_root(*root);
  if (manifest.size() == 0) {
    throw UserError({.what = "the manifest lists no audio files",
                     .where = tsv.string(),
                     .fix = "write the audio folder on line 1, then 'path<TAB>samples' per file"});
  }
  return manifest;
}

void Manifest::add_row(std::string_view line, int64_t number) {
  if (line.empty()) return;
  if (number != first_row_line_ + size()) {
    throw UserError({.what = "the manifest has a blank line among its rows",
                     .where = where(size()),
                     .fix = "remove it, and check that the label files still match the rows"});
  }
  const std::optional<Row> row = parse_row(line);
  if (!row) {
    throw UserError(
        {.what = fmt::format("expected a path and a sample count, found '{}'", shortened(line)),
         .where = where(size()),
         .fix = size() > 0 ? "write each row as 'path<TAB>samples'"
                           : "begin with an audio folder that exists, and write each "
                             "line below it as 'path<TAB>samples'"});
  }
  const std::string_view file_name = row->name.substr(row->name.rfind('/') + 1);
  names_digest_ = RandomKey(names_digest_).child(std::hash<std::string_view>()(file_name)).bits();
  samples_.push_back(row->samples);
}

fs::path Manifest::find_root(std::string_view stated) const {
  fs::path beside = file_.parent_path() / stated;
  const std::vector<fs::path> candidates = {beside.empty() ? "." : beside,
                                            stated.empty() ? "." : stated};
  std::error_code ignored;
  // A root such as "." exists in both places, and only the audio can tell which is meant.
  for (const fs::path& root : candidates) {
    if (size() > 0 && audio::file_or_slice_exists(root / name(0)) &&
        fs::is_directory(root, ignored)) {
      return root;
    }
  }
  for (const fs::path& root : candidates) {
    if (fs::is_directory(root, ignored)) return root;
  }
  if (looks_like_a_row(stated)) {
    throw UserError(
        {.what = fmt::format("the manifest has no root line: it begins '{}'", shortened(stated)),
         .where = where(-1),
         .fix = "add a first line with the folder that the paths are relative to"});
  }
  if (size() == 0 || name(0).starts_with('/')) return beside;
  throw UserError(
      {.what = fmt::format("the audio folder '{}' does not exist", shortened(stated, 1000)),
       .where = where(-1),
       .fix = "name it in full, or relative to the manifest's folder or the working "
              "directory"});
}

std::string Manifest::name(int64_t row) const {
  const std::string line = lines_->line(first_row_line_ - 1 + row);
  return std::string(parse_row(line).value().name);
}

fs::path Manifest::audio_path(int64_t row) const { return root_ / name(row); }

std::string Manifest::where(int64_t row) const {
  return fmt::format("{}:{}", file_.string(), first_row_line_ + row);
}

LineFile open_labels(const fs::path& file, const Manifest& manifest) {
  int64_t last_with_text = 0;
  LineFile labels(file, [&](std::string_view line, int64_t number) {
    if (!line.empty()) last_with_text = number;
  });
  if (labels.size() < manifest.size() || last_with_text > manifest.size()) {
    throw UserError(
        {.what = fmt::format("{} utterances but {} transcripts", manifest.size(), last_with_text),
         .where = fmt::format("{} and {}", manifest.file().string(), file.string()),
         .fix = "they must match line for line, not counting the manifest's root line"});
  }
  if (last_with_text < manifest.size()) {
    log::notice(
        "{} is blank from line {} on, which is read as empty transcripts; if a line is missing "
        "above, the transcripts do not match their audio",
        file.string(), last_with_text + 1);
  }
  return labels;
}

std::vector<std::string> read_labels(const fs::path& file, const Manifest& manifest) {
  const LineFile labels = open_labels(file, manifest);
  std::vector<std::string> lines(manifest.size());
  for (int64_t row = 0; row < manifest.size(); ++row) lines[row] = labels.line(row);
  return lines;
}

}  // namespace fairtrain::data
