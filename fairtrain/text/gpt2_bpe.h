#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fairtrain/text/merges.h"

namespace fairtrain::text {

/// GPT-2's byte-pair encoding, which BART and RoBERTa use. A piece has a number, and that number in
/// decimal is the symbol that a fairseq dictionary lists. Any thread may use it.
class Gpt2Bpe {
 public:
  /// `encoder_json` numbers the pieces. If it is empty they are numbered as GPT-2's are: the 256
  /// bytes, the merges in order, then <|endoftext|>. `where` is for errors. Throws UserError.
  Gpt2Bpe(Merges merges, std::string_view encoder_json, const std::string& where);

  /// The numbers of the pieces of `text`, with spaces between them.
  std::string encode(std::string_view text) const;
  /// The text of space-separated symbols. One that is no piece's number, such as <unk>, stays as it
  /// is. Bytes that are not UTF-8 become U+FFFD.
  std::string decode(std::string_view symbols) const;

  /// Every piece by its symbol, spelled as in encoder.json and vocab.json.
  const std::map<std::string, std::string, std::less<>>& pieces() const { return pieces_; }
  std::optional<std::string> symbol_of(const std::string& piece) const;

 private:
  void add(const std::string& piece, int64_t number);

  Merges merges_;
  std::unordered_map<std::string, std::string> symbols_;
  std::map<std::string, std::string, std::less<>> pieces_;
};

/// The stretches of `text` that no piece reaches across: words with the space before them,
/// numbers, punctuation and whitespace.
std::vector<std::string> split_as_gpt2(std::string_view text);

}  // namespace fairtrain::text
