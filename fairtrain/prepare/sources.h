#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/prepare/corpus.h"

/// The layouts in which people keep recordings and transcripts. No reader opens audio, and each
/// throws UserError for a file that it cannot make sense of.
namespace fairtrain::prepare {

struct SourceOptions {
  std::filesystem::path source;
  std::filesystem::path audio_folder;  ///< What paths are relative to; may be empty.
  /// A table's columns or a JSON object's keys. Where empty, the usual names are tried.
  std::string audio_column;
  std::string text_column;
  std::string speaker_column;
  /// The columns with a segment's start and end, in seconds. Where empty, only `offset` and
  /// `duration` are read.
  std::string start_column;
  std::string end_column;
};

/// Recognises the layout of `options.source`, and reads it.
Corpus read_source(const SourceOptions& options);

Corpus read_kaldi_folder(const SourceOptions& options);
Corpus read_json_lines(const SourceOptions& options);
/// A CSV or TSV file, or lines of a name and its transcript.
Corpus read_table(const SourceOptions& options);
/// Lines of `NAME TEXT` or `NAME: TEXT`.
Corpus read_name_list(const SourceOptions& options);

/// The file that `name`, found in the source, stands for. It may lack its extension, and lie beside
/// the source, in `clips`, `wavs` or `audio` there, or in the working directory. If it is nowhere,
/// this gives the likeliest place.
std::filesystem::path locate_audio(std::string_view name, const SourceOptions& options);

/// Calls `visit(line, "FILE:LINE")` for each line that is not blank, trimmed.
void for_each_entry(const std::filesystem::path& file,
                    const std::function<void(std::string_view, const std::string&)>& visit);

/// A line's first field, and the rest.
std::pair<std::string_view, std::string_view> split_first_field(std::string_view line);

}  // namespace fairtrain::prepare
