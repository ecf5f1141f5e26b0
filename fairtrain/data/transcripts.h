#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "fairtrain/data/manifest.h"
#include "fairtrain/text/dictionary.h"
#include "fairtrain/text/pieces.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::data {

/// A label file's lines as symbol indices, one transcript for each row of a manifest. A line is
/// encoded when it is asked for, by any thread.
class Transcripts {
 public:
  /// With `pieces` the file holds words, which that SentencePiece model splits into symbols, once
  /// they are in `letter_case`. Throws UserError if the file does not match the manifest.
  Transcripts(const std::filesystem::path& file, const Manifest& manifest,
              text::Dictionary dictionary, std::optional<text::PieceModel> pieces = {},
              text::LetterCase letter_case = text::LetterCase::kKeep);

  /// A row's symbol indices. A symbol that the dictionary lacks becomes <unk>. Throws UserError.
  std::vector<int32_t> operator[](int64_t row) const {
    return encode(row, symbols(lines_.line(row)));
  }

  /// Calls `visit` with the symbols of each of `rows` in turn. Then reports the symbols of the
  /// whole file that the dictionary lacks; more than 1% are a UserError.
  void audit(std::span<const int64_t> rows,
             const std::function<void(std::span<const int32_t>)>& visit) const;

  /// Reports unknown symbols as the other audit() does, and returns each row's frames_needed().
  std::vector<int64_t> audit(std::span<const int64_t> rows) const;

  /// A hash of a row's text.
  uint32_t hash(int64_t row) const { return lines_.hash(row); }

 private:
  std::string symbols(const std::string& text) const;
  std::vector<int32_t> encode(int64_t row, std::string_view line) const;

  LineFile lines_;
  text::Dictionary dictionary_;
  std::optional<text::PieceModel> pieces_;
  text::LetterCase letter_case_;
};

/// The fewest frames in which CTC can spell `transcript`: a blank must separate repeated symbols.
int64_t frames_needed(std::span<const int32_t> transcript);

}  // namespace fairtrain::data
