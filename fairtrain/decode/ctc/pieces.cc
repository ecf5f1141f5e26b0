#include "fairtrain/decode/ctc/pieces.h"

#include "fairtrain/text/words.h"

namespace fairtrain::decode {

Pieces::Pieces(const text::Dictionary& dictionary, std::string_view post_process) {
  // Each symbol is spelled between two plain ones, which shows where it ends a word.
  std::vector<std::string> symbols = dictionary.symbols();
  symbols.emplace_back("x");
  const auto extended = text::Dictionary::restore(symbols);
  const int64_t plain = dictionary.size();
  const auto between_plain = [&](int64_t symbol) {
    const std::vector<int64_t> three{plain, symbol, plain};
    const std::string text = text::join_symbols(extended, three, post_process);
    return text.substr(1, text.size() - 2);
  };
  const size_t added_by_plain = between_plain(text::Dictionary::kBlank).size();
  for (int64_t symbol = 0; symbol < dictionary.size(); ++symbol) {
    pieces_.push_back(between_plain(symbol).substr(added_by_plain));
  }
}

std::vector<Word> Pieces::words(std::span<const int64_t> symbols) const {
  std::vector<Word> words;
  bool in_word = false;
  for (int64_t i = 0; i < std::ssize(symbols); ++i) {
    for (const char byte : pieces_[symbols[i]]) {
      if (byte != ' ') {
        if (!in_word) words.push_back({.begin = i});
        words.back().text += byte;
        words.back().end = i + 1;
      }
      in_word = byte != ' ';
    }
  }
  return words;
}

}  // namespace fairtrain::decode
