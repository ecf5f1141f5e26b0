#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "fairtrain/prepare/sources/source.h"

/// A reader for each layout. Each throws UserError for a file that it cannot make sense of.
namespace fairtrain::prepare {

/// These recognise the layout of a folder or a file, and find the recordings.
Corpus read_folder(const SourceOptions& options);
Corpus read_listing(const SourceOptions& options);

// These give each recording as the source names it, for locate_recordings().

Corpus read_kaldi_folder(const SourceOptions& options);
/// JSON Lines or one JSON document, including lhotse's manifests.
Corpus read_json(const SourceOptions& options);
/// A CSV or TSV file, or else a list of names.
Corpus read_table(const SourceOptions& options);
/// Lines of `NAME TEXT` or `NAME: TEXT`.
Corpus read_name_list(const SourceOptions& options);
Corpus read_stm(const SourceOptions& options);
/// SRT or WebVTT, for the recording of the same name.
Corpus read_subtitles(const SourceOptions& options);
Corpus read_parquet(const SourceOptions& options);
Corpus read_webdataset(const SourceOptions& options);

/// Whether the line has the fields of an STM file.
bool is_stm_line(std::string_view line);

/// Whether the file has the name of one of OpenSLR's tables, which have no header.
bool is_openslr_table(const std::filesystem::path& file);

/// Whether the file's name ends in one of `endings`, whatever its case.
bool has_ending(const std::filesystem::path& file, std::initializer_list<std::string_view> endings);
bool has_tar_ending(const std::filesystem::path& file);

/// Calls `visit(line, "FILE:LINE")` for each line that is not blank, trimmed.
void for_each_entry(const std::filesystem::path& file,
                    const std::function<void(std::string_view, const std::string&)>& visit);

/// A line's first field, and the rest.
std::pair<std::string_view, std::string_view> split_first_field(std::string_view line);

}  // namespace fairtrain::prepare
