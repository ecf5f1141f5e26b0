#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/decode/ctc/emissions.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::decode {

/// What each symbol adds to a text. A space separates words: with letters, `|` adds just a space.
class Pieces {
 public:
  Pieces(const text::Dictionary& dictionary, std::string_view post_process);

  int64_t size() const { return std::ssize(pieces_); }
  const std::string& operator[](int64_t symbol) const { return pieces_[symbol]; }

  /// Whether the symbol does nothing but separate words.
  bool separates(int64_t symbol) const { return pieces_[symbol] == " "; }

  /// The words of text::join_symbols, each with its place among `symbols`.
  std::vector<Word> words(std::span<const int64_t> symbols) const;

 private:
  std::vector<std::string> pieces_;
};

}  // namespace fairtrain::decode
