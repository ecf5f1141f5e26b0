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

/// The part of its corpus that a source itself puts an utterance in.
enum class Split { kNone, kTrain, kValid, kTest };

struct Utterance {
  std::string where;  ///< Its transcript's place in the source, for messages.
  std::filesystem::path audio;
  std::string text;
  std::string speaker;  ///< Empty if unknown.
  std::optional<Segment> segment;
  std::optional<int64_t> channel;  ///< From 0. By default the channels are averaged.
  /// The stated duration of an utterance that is a whole file; 0 if the source does not say.
  double stated_seconds = 0;
  Split split = Split::kNone;
  size_t source = 0;  ///< Its source's place on the command line.

  // Filled in by later steps:
  std::string symbols;  ///< Its line in the label file.
  std::string second_symbols;
  audio::Header header{};
  /// With --video, `audio` is the video, and these are its sound, which may be empty, and its
  /// length.
  std::filesystem::path sound;
  int64_t frames = 0;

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

/// An omission that is placed at the utterance's file, and at its transcript if it has one.
Omission omission_of_file(std::string reason, const Utterance& utterance, std::string detail);

struct Corpus {
  std::string layout;  ///< Such as "a Kaldi folder".
  std::vector<Utterance> utterances;
  std::vector<Omission> omissions;
  text::ChangeTally text_changes;

  /// Moves each utterance that has an entry in `verdicts` to the omissions.
  void omit(std::vector<std::optional<Omission>> verdicts);

  /// Adds the utterances and omissions of `other`, and takes its layout.
  void append(Corpus other);
};

}  // namespace fairtrain::prepare
