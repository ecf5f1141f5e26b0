#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "fairtrain/prepare/corpus.h"

/// The layouts in which people keep recordings and transcripts.
namespace fairtrain::prepare {

class AudioIndex;

struct SourceOptions {
  std::filesystem::path source;
  std::filesystem::path audio_folder;  ///< What paths are relative to; may be empty.
  /// A table's columns, by name or by number, or a JSON object's keys. Where empty, the usual names
  /// are tried.
  std::string audio_column;
  std::string text_column;
  std::string speaker_column;
  /// The columns with a segment's start and end, in seconds. Where empty, only `offset` and
  /// `duration` are read.
  std::string start_column;
  std::string end_column;
  bool transcribed = true;  ///< If not, only the recordings matter.
  bool video = false;  ///< The recordings are videos, and a sound file beside one is a part of it.
  bool wants_phones = false;  ///< TIMIT's phones are read in place of its words.
  /// Where recordings are written that lie inside a Parquet or tar file.
  std::filesystem::path unpacked_folder;
  std::shared_ptr<AudioIndex> index;  ///< Set by read_source().
};

/// Recognises the layout of `options.source`, a file or a folder, and reads it. Throws UserError.
Corpus read_source(SourceOptions options);

}  // namespace fairtrain::prepare
