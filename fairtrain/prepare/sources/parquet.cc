// Hugging Face's Parquet files, in which a recording is a group of its file's `bytes` and `path`.
// They are read a page at a time, so memory does not grow with the audio.

#include "fairtrain/base/error.h"
#include "fairtrain/prepare/sources/readers.h"

#ifndef FAIRTRAIN_WITH_PARQUET

namespace fairtrain::prepare {

Corpus read_parquet(const SourceOptions& options) {
  throw UserError({.what = "this fairtrain was built without Apache Arrow, which reads Parquet",
                   .where = options.source.string(),
                   .fix = "build it with 'make', which fetches Arrow unless ARROW=no is set"});
}

}  // namespace fairtrain::prepare

#else

#include <algorithm>
#include <map>

#include <fmt/ranges.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include "fairtrain/base/printable.h"
#include "fairtrain/prepare/sources/archive.h"
#include "fairtrain/prepare/sources/columns.h"

namespace fairtrain::prepare {
namespace {

template <class Reader>
std::optional<typename Reader::T> next_value(parquet::ColumnReader& column) {
  typename Reader::T value{};
  int16_t definition = 0, repetition = 0;
  int64_t values = 0;
  if (static_cast<Reader&>(column).ReadBatch(1, &definition, &repetition, &value, &values) != 1) {
    throw parquet::ParquetException("a column ends before the last row");
  }
  return values == 1 ? std::optional(value) : std::nullopt;
}

/// The next value as text or bytes. A null is empty.
std::string next_cell(parquet::ColumnReader& column) {
  const auto print = [](const auto& number) { return number ? fmt::to_string(*number) : ""; };
  switch (column.type()) {
    case parquet::Type::INT32:
      return print(next_value<parquet::Int32Reader>(column));
    case parquet::Type::INT64:
      return print(next_value<parquet::Int64Reader>(column));
    case parquet::Type::FLOAT:
      return print(next_value<parquet::FloatReader>(column));
    case parquet::Type::DOUBLE:
      return print(next_value<parquet::DoubleReader>(column));
    case parquet::Type::BYTE_ARRAY: {
      const auto bytes = next_value<parquet::ByteArrayReader>(column);
      return bytes ? std::string(bytes->ptr, bytes->ptr + bytes->len) : "";
    }
    default:
      throw parquet::ParquetException(column.descr()->name(), " holds neither text nor numbers");
  }
}

/// What a file's columns mean. They are numbered as its leaves, such as "audio.bytes".
struct ParquetLayout {
  std::vector<std::string> header;  ///< Empty names for lists, which are not read.
  Columns columns;                  ///< `audio` is the path, or without one the bytes.
  std::optional<size_t> bytes;
};

ParquetLayout find_parquet_layout(const parquet::SchemaDescriptor& schema, SourceOptions options) {
  ParquetLayout layout;
  std::vector<std::string> all;
  for (int i = 0; i < schema.num_columns(); ++i) {
    const parquet::ColumnDescriptor& leaf = *schema.Column(i);
    const std::string& name = all.emplace_back(leaf.path()->ToDotString());
    layout.header.push_back(leaf.max_repetition_level() == 0 ? name : "");
    const bool is_binary = leaf.physical_type() == parquet::Type::BYTE_ARRAY &&
                           leaf.logical_type()->is_none() && !layout.header.back().empty();
    const bool is_chosen =
        options.audio_column.empty()
            ? name.ends_with("bytes") || find_columns({name}, {}).audio
            : name == options.audio_column || name == options.audio_column + ".bytes";
    // A dataset may have pictures too.
    if (is_binary && is_chosen && (!layout.bytes || name.starts_with("audio."))) layout.bytes = i;
  }
  if (layout.bytes) {
    const std::string& name = layout.header[*layout.bytes];
    const std::string path = name.substr(0, name.rfind('.') + 1) + "path";
    options.audio_column = std::ranges::count(layout.header, path) > 0 ? path : name;
  }
  layout.columns = find_columns(layout.header, options);
  const bool is_decoded = std::ranges::any_of(
      all, [](const std::string& name) { return name.starts_with("audio.array"); });
  if (is_decoded && !layout.bytes) {
    throw UserError({.what = "this Parquet file holds its audio as lists of numbers, not as files",
                     .where = options.source.string(),
                     .fix = "save the dataset again after cast_column(\"audio\", Audio())"});
  }
  require_named_columns(layout.header, options, options.source.string());
  if (!layout.columns.suffice(options)) {
    const char* missing = !layout.columns.audio ? "audio" : "text";
    throw UserError(
        {.what = fmt::format("the Parquet file has no {} among its columns: {}", missing,
                             shortened(fmt::to_string(fmt::join(all, ", ")), 1000)),
         .where = options.source.string(),
         .fix = fmt::format("name it with --{}-column", missing)});
  }
  return layout;
}

void read_row_group(parquet::RowGroupReader& group, const ParquetLayout& layout,
                    const SourceOptions& options, int64_t& row, Corpus& corpus) {
  const Columns& columns = layout.columns;
  std::map<size_t, std::shared_ptr<parquet::ColumnReader> > readers;
  for (const std::optional<size_t> column :
       {layout.bytes, columns.audio, columns.text, columns.speaker, columns.split, columns.start,
        columns.end, columns.duration}) {
    if (column && !readers.contains(*column)) readers[*column] = group.Column(*column);
  }
  for (int64_t left = group.metadata()->num_rows(); left > 0; --left) {
    const std::string where = fmt::format("{}, row {}", options.source.string(), ++row);
    std::vector<std::string> cells(layout.header.size());
    for (const auto& [column, reader] : readers) cells[column] = next_cell(*reader);
    const std::string bytes = layout.bytes ? std::exchange(cells[*layout.bytes], "") : "";
    std::string& name = cells[*columns.audio];
    if (!bytes.empty())
      name = unpack_recording(bytes, name, options.source, options.unpacked_folder);
    if (name.empty()) {
      corpus.omissions.push_back({.reason = "no audio file is named", .where = where});
    } else {
      corpus.utterances.push_back(read_cells(cells, columns, where));
    }
  }
}

}  // namespace

Corpus read_parquet(const SourceOptions& options) {
  Corpus corpus{.layout = "Parquet"};
  try {
    parquet::ReaderProperties properties;
    properties.enable_buffered_stream();
    const auto file =
        parquet::ParquetFileReader::OpenFile(options.source, /*memory_map=*/false, properties);
    const ParquetLayout layout = find_parquet_layout(*file->metadata()->schema(), options);
    if (const auto column = layout.columns.unread_time; column && !layout.bytes) {
      notice_unread_time(layout.header[*column]);
    }
    int64_t row = 0;
    for (int group = 0; group < file->metadata()->num_row_groups(); ++group) {
      read_row_group(*file->RowGroup(group), layout, options, row, corpus);
    }
  } catch (const parquet::ParquetException& error) {
    throw UserError(
        {.what = fmt::format("cannot read the Parquet file: {}", shortened(error.what())),
         .where = options.source.string(),
         .fix = "check its path, or download it again"});
  }
  return corpus;
}

}  // namespace fairtrain::prepare

#endif
