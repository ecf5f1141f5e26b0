#include "fairtrain/data/manifest.h"

#include <algorithm>
#include <optional>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/audio/slice.h"
#include "fairtrain/audio/video.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/random.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::data {
namespace {

namespace fs = std::filesystem;

/// The root is looked for among this many lines.
constexpr int64_t kLongestHead = 20;

struct Row {
  std::string_view name;  ///< The audio's path, or a clip's video's.
  int64_t samples;
  std::optional<int64_t> frames;  ///< Set for a clip, as are the next two.
  std::string_view clip;
  std::string_view sound;
};

/// Tabs part a clip's cells, unless an editor or a spreadsheet has replaced them all.
std::optional<Row> parse_clip(std::string_view line) {
  constexpr size_t kCells = 5;
  const bool has_tabs = line.find('\t') != std::string_view::npos;
  for (const char separator : std::string_view(has_tabs ? "\t" : " ,;")) {
    std::vector<std::string_view> cells =
        separator == ' ' ? text::split_fields(line) : split_at(line, separator);
    if (cells.size() < kCells) continue;
    for (std::string_view& cell : cells) {
      cell = trim(cell);
      if (cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"'))
        cell = cell.substr(1, cell.size() - 2);
    }
    const std::optional<int64_t> frames = text::parse_count(cells[cells.size() - 2]);
    if (!frames || (!has_tabs && (cells.size() > kCells || !audio::has_video_extension(cells[1]))))
      continue;
    const bool silent = cells[2] == "-" || cells[2] == "None";
    return Row{cells[1], text::parse_count(cells.back()).value_or(0), frames, cells[0],
               silent ? "" : cells[2]};
  }
  return std::nullopt;
}

/// The count is the last field of the trimmed line, so a path may hold spaces.
std::optional<Row> parse_row(std::string_view line) {
  if (std::optional<Row> clip = parse_clip(line)) return clip;
  const auto row = text::split_off_count(line);
  if (!row || row->first.find('\t') != std::string_view::npos) return std::nullopt;
  return Row{.name = row->first, .samples = row->second};
}

/// Tells "a.wav 16000" from a folder such as "recordings 2".
bool looks_like_a_row(std::string_view line) {
  const std::optional<Row> row = parse_row(line);
  return row && (row->frames || line.find('\t') != std::string_view::npos ||
                 fs::path(row->name).has_extension());
}

/// A spreadsheet pads the root's line to the rows' number of cells.
std::string_view without_padding(std::string_view line) {
  return line.substr(0, line.find_last_not_of(",;") + 1);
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
  manifest.root_of_sound_ = manifest.lists_clips() ? manifest.find_root_of_sound() : manifest.root_;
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
  const bool is_clip = row && row->frames;
  const bool like_a_clip = std::ranges::count(line, '\t') >= 3;
  if (size() > 0 ? lists_clips() != is_clip && (row || lists_clips()) : !row && like_a_clip) {
    throw UserError(
        {.what = fmt::format(
             "expected {}, found '{}'",
             size() > 0 && is_clip ? "a path and a sample count" : "a clip's five cells",
             shortened(line)),
         .where = where(size()),
         .fix = "write every row alike. A clip's has its name, its video, its audio, its frames "
                "and its samples, with tabs between them. The counts are plain digits, and no row "
                "names the columns"});
  }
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
  if (is_clip) frames_.push_back(*row->frames);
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

/// AV-HuBERT takes a relative audio path from the working directory, whatever the root. Where the
/// videos were found by the manifest's folder, that is tried first, so that both are of one corpus.
fs::path Manifest::find_root_of_sound() const {
  const std::string line = line_of(0);
  const std::string_view first = parse_row(line).value().sound;
  std::vector<fs::path> candidates = {"", file_.parent_path(), root_};
  if (root_.native().starts_with(file_.parent_path().native()))
    std::swap(candidates[0], candidates[1]);
  const auto found = std::ranges::find_if(
      candidates, [&](const fs::path& folder) { return is_file(folder / first); });
  return found != candidates.end() ? *found : candidates.front();
}

std::string Manifest::name(int64_t row) const {
  return std::string(parse_row(line_of(row)).value().name);
}

fs::path Manifest::audio_path(int64_t row) const {
  if (!lists_clips()) return root_ / name(row);
  const std::string line = line_of(row);
  const std::string_view sound = parse_row(line).value().sound;
  return sound.empty() ? fs::path() : root_of_sound_ / sound;
}

std::string Manifest::clip_name(int64_t row) const {
  return std::string(parse_row(line_of(row)).value().clip);
}

fs::path Manifest::video_path(int64_t row) const { return root_ / name(row); }

std::string Manifest::where(int64_t row) const {
  return fmt::format("{}:{}", file_.string(), first_row_line_ + row);
}

fs::path find_manifest(const fs::path& folder, std::string_view subset, std::string_view option) {
  fs::path file = folder / fmt::format("{}.tsv", subset);
  if (fs::exists(file)) return file;
  std::set<std::string> present;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.path().extension() == ".tsv") present.insert(entry.path().stem().string());
  }
  throw UserError({.what = fmt::format("there is no manifest for the subset '{}'", subset),
                   .where = file.string(),
                   .fix = present.empty() ? "name the folder that holds the .tsv manifests"
                                          : fmt::format("set {} to one that exists: {}", option,
                                                        fmt::join(present, ", "))});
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
