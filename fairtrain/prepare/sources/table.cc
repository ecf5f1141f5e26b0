// Tables of paths and transcripts, as spreadsheets, Common Voice and Hugging Face write them.

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/prepare/sources/columns.h"
#include "fairtrain/prepare/sources/locate.h"
#include "fairtrain/prepare/sources/readers.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;
using Cells = std::vector<std::string>;

constexpr std::string_view kSeparators = "\t,;|";

/// How far down the header may be, under titles.
constexpr size_t kMostTitleLines = 20;

/// Takes a quoted cell off the front of `rest`, if a whole one is there. Common Voice quotes
/// nothing and has sentences that begin with a quotation mark, so only between commas or semicolons
/// may a cell span lines.
std::optional<std::string> take_quoted(std::string_view& rest, char separator) {
  size_t at = rest.find_first_not_of(' ');
  if (at == rest.npos || rest[at] != '"') return std::nullopt;
  std::string cell;
  for (++at; at < rest.size(); ++at) {
    if (rest[at] == '\n' && separator != ',' && separator != ';') break;
    const bool is_quote = rest[at] == '"';
    if (is_quote) ++at;
    if (is_quote && !rest.substr(at).starts_with('"')) {
      at = rest.find_first_not_of(' ', at);
      if (rest[at] != separator && rest[at] != '\n') break;
      rest.remove_prefix(at);
      return cell;
    }
    cell += rest[at];
  }
  return std::nullopt;
}

/// Takes a row off the front of `rest`, which ends with a line feed.
Cells take_row(std::string_view& rest, char separator) {
  Cells cells;
  for (char end = separator; end == separator; rest.remove_prefix(1)) {
    std::optional<std::string> cell = take_quoted(rest, separator);
    if (!cell) {
      cell = rest.substr(0, rest.find_first_of(std::string{separator, '\n'}));
      rest.remove_prefix(cell->size());
    }
    cells.emplace_back(trim(*cell));
    end = rest.front();
  }
  return cells;
}

struct Layout {
  char separator;
  Columns columns;
  Cells first_row;        ///< The header, if there is one.
  std::string_view rows;  ///< The text from the first row on.
};

/// What a table begins with. A header may have titles above it too.
enum class Top { kHeader, kRow, kRowUnderTitles };

/// Tries `recognise` on each of the first lines, with each separator.
std::optional<Layout> find_layout(std::string_view rest, Top top, const SourceOptions& options,
                                  const std::function<Columns(const Cells&)>& recognise) {
  for (size_t line = 0; line < kMostTitleLines && !rest.empty(); ++line) {
    for (const char separator : kSeparators) {
      std::string_view after = rest;
      const Cells cells = take_row(after, separator);
      const Columns columns = recognise(cells);
      if (columns.suffice(options)) {
        return Layout{separator, columns, cells, top == Top::kHeader ? after : rest};
      }
    }
    rest.remove_prefix(rest.find('\n') + 1);
    if (top == Top::kRow) break;
  }
  return std::nullopt;
}

/// Without a header a row is a recording and its text. LJSpeech adds the text spelled out.
Columns columns_of_row(const Cells& cells, const SourceOptions& options) {
  if (cells.size() < 2 || cells.size() > 3) return {};
  if (!audio::has_audio_extension(cells[0]) && !find_directly(cells[0], options)) return {};
  return {.audio = 0, .text = cells.size() - 1};
}

/// The tables without a header that well-known corpora come with.
Columns columns_of_corpus(const Cells& cells, const fs::path& file) {
  const bool is_fleurs =
      cells.size() >= 7 && audio::has_audio_extension(cells[1]) && cells[4].ends_with('|');
  // Its fifth cell spells the fourth in letters.
  if (is_fleurs) return {.audio = 1, .text = 3};
  if (!is_openslr_table(file) || cells.size() < 2 || cells.size() > 3) return {};
  if (cells.size() == 2) return {.audio = 0, .text = 1};
  if (file.stem() == "utt_spk_text") return {.audio = 0, .text = 2, .speaker = 1};
  // The third cell is a prompt's id: first in a .csv, and otherwise second.
  return {.audio = has_ending(file, {".csv"}) ? 1 : 0, .text = 2};
}

/// The layout in which the first row has the columns that the flags give by number.
Layout numbered_layout(std::string_view content, const Columns& numbered,
                       const SourceOptions& options) {
  const size_t last =
      *std::max({numbered.audio, numbered.text, numbered.speaker, numbered.start, numbered.end});
  bool has_header = false;
  const auto recognise = [&](const Cells& cells) {
    if (cells.size() <= last) return Columns();
    const Columns named = find_columns(cells, {});
    has_header = named.audio || named.text;
    Columns columns = numbered;
    if (!columns.audio) columns.audio = named.audio.value_or(0);
    if (!columns.text) columns.text = named.text;
    if (!columns.speaker) columns.speaker = named.speaker;
    columns.split = named.split;
    return columns;
  };
  std::optional<Layout> layout = find_layout(content, Top::kRowUnderTitles, options, recognise);
  if (!layout) {
    throw UserError({.what = numbered.text ? fmt::format("the table has no column {}", last + 1)
                                           : "the column of the text is not known",
                     .where = options.source.string(),
                     .fix = "give --audio-column and --text-column numbers, counted from 1"});
  }
  if (layout->rows.size() < content.size() && !has_header) {
    log::notice("{}: the first lines have too few cells, and are taken for a title",
                options.source.string());
  }
  if (has_header) take_row(layout->rows, layout->separator);
  return *layout;
}

/// A quotation mark that opens one cell and another that ends a later row's make one cell of all
/// that lies between. Such a cell has a line that could be a row.
bool swallows_rows(const std::string& cell, const Layout& layout, const SourceOptions& options) {
  const size_t first_end = cell.find('\n');
  if (first_end == std::string::npos) return false;
  for (const std::string_view line : split_at(std::string_view(cell).substr(first_end + 1), '\n')) {
    const std::vector<std::string_view> parts = split_at(line, layout.separator);
    if (parts.size() > 1 && std::ranges::any_of(parts, [](std::string_view part) {
          return audio::has_audio_extension(trim(part));
        })) {
      return true;
    }
    if (parts.size() >= layout.first_row.size() &&
        find_directly(parts[*layout.columns.audio], options)) {
      return true;
    }
  }
  return false;
}

/// Whether rows of three cells are LJSpeech's, and not a path, a text and a speaker in some order:
/// in most of them the last two share a word.
bool repeats_its_text(const Layout& layout) {
  if (layout.separator != '|') return false;
  int64_t balance = 0;
  for (std::string_view rest = layout.rows; !rest.empty();) {
    const Cells cells = take_row(rest, layout.separator);
    if (cells.size() != 3) continue;
    const auto written = text::split_fields(cells[1]), spelled = text::split_fields(cells[2]);
    balance += std::ranges::find_first_of(written, spelled) != written.end() ? 1 : -1;
  }
  return balance >= 0;
}

Corpus read_rows(std::string_view content, const Layout& layout, const SourceOptions& options) {
  Corpus corpus{.layout = "a table"};
  const char* counted = std::to_address(content.begin());
  int64_t line = 1;
  for (std::string_view rest = layout.rows; !rest.empty();) {
    const char* row_start = std::to_address(rest.begin());
    line += std::count(std::exchange(counted, row_start), row_start, '\n');
    const std::string where = fmt::format("{}:{}", options.source.string(), line);
    Cells cells = take_row(rest, layout.separator);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.empty()) continue;
    if (cells.size() > layout.first_row.size()) {
      throw UserError({.what = fmt::format("a row has {} cells, but the table has {} columns",
                                           cells.size(), layout.first_row.size()),
                       .where = where,
                       .fix = "put double quotes around a cell that contains the separator"});
    }
    cells.resize(layout.first_row.size());
    if (std::ranges::any_of(
            cells, [&](const auto& cell) { return swallows_rows(cell, layout, options); })) {
      log::notice(
          "{}: a quoted cell runs on over lines that look like rows, so this row is left out with "
          "them. Close its quotation mark, or double a mark that is part of the text",
          where);
      corpus.omissions.push_back({.reason = "a quote that swallows other rows", .where = where});
      continue;
    }
    if (cells[*layout.columns.audio].empty()) {
      corpus.omissions.push_back({.reason = "no audio file is named", .where = where});
      continue;
    }
    corpus.utterances.push_back(read_cells(cells, layout.columns, where));
  }
  return corpus;
}

}  // namespace

bool is_openslr_table(const fs::path& file) {
  const std::string name = file.filename();
  return (name.starts_with("line_index") || name.starts_with("utt_spk_text")) &&
         has_ending(file, {".tsv", ".csv"});
}

Corpus read_table(const SourceOptions& options) {
  std::string content;
  for_each_line(options.source, [&](std::string_view line, int64_t /*number*/) {
    content.append(line).push_back('\n');
  });
  const auto in_header = [&](const Cells& cells) { return find_columns(cells, options); };
  const std::optional<Columns> numbered = numbered_columns(options);
  // A header may have numbers for names.
  if (const auto layout = find_layout(content, Top::kHeader, options, in_header);
      layout && (!numbered || ((layout->columns.speaker || !numbered->speaker) &&
                               (layout->columns.start || !numbered->start) &&
                               (layout->columns.end || !numbered->end)))) {
    require_named_columns(layout->first_row, options, options.source.string());
    if (const auto column = layout->columns.unread_time) {
      notice_unread_time(layout->first_row[*column]);
    }
    return read_rows(content, *layout, options);
  }

  if (numbered) return read_rows(content, numbered_layout(content, *numbered, options), options);
  const auto of_corpus = [&](const Cells& cells) {
    return columns_of_corpus(cells, options.source);
  };
  if (const auto layout = find_layout(content, Top::kRowUnderTitles, options, of_corpus)) {
    require_named_columns({}, options, options.source.string() + ", which has no header");
    return read_rows(content, *layout, options);
  }

  const auto in_row = [&](const Cells& cells) { return columns_of_row(cells, options); };
  const auto layout = find_layout(content, Top::kRow, options, in_row);
  const bool plain = layout && (layout->first_row.size() == 2 || repeats_its_text(*layout));
  const bool named_as_table =
      options.source.extension() == ".csv" || options.source.extension() == ".tsv";
  if (plain || (!named_as_table && !(layout && layout->separator == '|'))) {
    require_named_columns({}, options, options.source.string() + ", which has no such header");
    return plain ? read_rows(content, *layout, options) : read_name_list(options);
  }
  throw UserError(
      {.what = fmt::format("found no header with an audio column and a text column; the table "
                           "begins '{}'",
                           content.substr(0, std::min<size_t>(content.find('\n'), 200))),
       .where = options.source.string(),
       .fix = "head them 'path' and 'text', or give their names or numbers in --audio-column and "
              "--text-column"});
}

}  // namespace fairtrain::prepare
