#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/audio/audio.h"
#include "fairtrain/text/change_tally.h"

namespace fairtrain::prepare {

/// A stretch of a longer recording.
struct Segment {
  double start_seconds;
  std::optional<double> end_seconds;  ///< By default the recording's end.
};

struct Utterance {
  std::string where;  ///< Its transcript's place in the source, for messages.
  std::filesystem::path audio;
  std::string text;
  std::string speaker;  ///< Empty if unknown.
  std::optional<Segment> segment;
  /// The stated duration of an utterance that is a whole file; 0 if the source does not say.
  double stated_seconds = 0;

  // Filled in by later steps:
  std::string symbols;  ///< Its line in the label file.
  std::string second_symbols;
  audio::Header header{};

  double seconds() const { return static_cast<double>(header.samples) / header.sample_rate; }
};

/// One of an utterance's two lines of symbols.
using Spelling = std::string Utterance::*;

/// Something that cannot be used.
struct Omission {
  std::string reason;  ///< Worded identically for all omissions of one kind.
  std::string where;
  std::string detail;
};

struct Corpus {
  std::string layout;  ///< Such as "a Kaldi folder".
  std::vector<Utterance> utterances;
  std::vector<Omission> omissions;
  text::ChangeTally text_changes;

  /// Moves each utterance that has an entry in `verdicts` to the omissions.
  void omit(std::vector<std::optional<Omission>> verdicts);
};

}  // namespace fairtrain::prepare
