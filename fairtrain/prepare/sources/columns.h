#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/prepare/sources/source.h"

/// What the columns of a table, or the keys of a JSON object, mean.
namespace fairtrain::prepare {

/// The columns that hold each thing, as indices into a header.
struct Columns {
  std::optional<size_t> audio, text, speaker, split;
  std::optional<size_t> start, end, duration;
  /// A column that looks like a time offset, but that no flag names as one.
  std::optional<size_t> unread_time;

  bool suffice(const SourceOptions& options) const {
    return audio && (text || !options.transcribed);
  }
};

Columns find_columns(const std::vector<std::string>& header, const SourceOptions& options);

/// The columns that the flags give by number, counted from 1. Nothing unless some are numbers and
/// none is a name.
std::optional<Columns> numbered_columns(const SourceOptions& options);

/// Throws UserError if the header lacks a column that a flag names.
void require_named_columns(const std::vector<std::string>& header, const SourceOptions& options,
                           const std::string& where);

/// Says that the times in `column` are not used.
void notice_unread_time(const std::string& column);

/// The utterance in a row, with its recording as the row names it. Throws UserError.
Utterance read_cells(const std::vector<std::string>& cells, const Columns& columns,
                     const std::string& where);

}  // namespace fairtrain::prepare
