#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "fairtrain/prepare/labels.h"
#include "fairtrain/prepare/sources/source.h"
#include "fairtrain/prepare/split.h"
#include "fairtrain/text/normalize.h"

namespace fairtrain::prepare {

struct Options {
  /// Syllables are Korean's letters. kMulti is graphemes, with syllables as a second set.
  enum class Units { kLetters, kPhones, kSentencePiece, kGraphemes, kSyllables, kMulti };

  std::vector<std::filesystem::path> sources;
  SourceOptions reading;    ///< For each of the sources.
  double max_seconds = 30;  ///< The longest piece of a recording without a transcript.
  std::filesystem::path out;
  bool overwrite = false;
  int64_t sample_rate = 0;  ///< If set, audio at any other rate is copied at this one.

  int64_t frame_rate = 25;  ///< The frames per second that videos must have.
  text::Normalization normalization;
  std::optional<KsponSide> kspon;  ///< If set, the text has KsponSpeech's marks.
  bool skip_numerals = false;
  Units units = Units::kLetters;
  std::filesystem::path lexicon;      ///< Without one, transcripts in phones are taken as they are.
  std::filesystem::path piece_model;  ///< Without one, a model is trained.
  int64_t vocab_size = 500;
  bool bpe = false;

  /// If set, nothing is split off, and a dictionary that the folder has is kept.
  std::string subset;
  SplitOptions split;
  bool per_source = false;  ///< Each source gets subsets of its own, such as train_NAME.
};

/// Writes a data folder, and prints its summary. Throws UserError.
void prepare_folder(const Options& options);

/// Decodes all the audio of a data folder, checks its labels, and prints what it finds. A folder
/// without manifests has its audio files checked. Throws UserError if anything is unusable.
void check_folder(const std::filesystem::path& folder, int64_t frame_rate);

}  // namespace fairtrain::prepare
