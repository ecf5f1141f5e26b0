#pragma once

#include <optional>
#include <span>
#include <string>

#include "fairtrain/text/dictionary.h"
#include "fairtrain/text/moses.h"
#include "fairtrain/text/tokenizer.h"
#include "fairtrain/text/words.h"

namespace fairtrain::inference {

/// The steps from a model's tokens back to text, in fairseq's order.
struct TokenSpeller {
  std::string post_process = "none";
  std::optional<text::Tokenizer> tokenizer;
  std::optional<std::string> moses_language;  ///< Set if Moses' tokenizer is to be undone.

  /// The symbols, joined by `post_process`. `unknown` is as for text::join_symbols().
  std::string join(const text::Dictionary& dictionary, std::span<const int64_t> tokens,
                   std::string_view unknown = "") const {
    return text::join_symbols(dictionary, tokens, post_process, unknown);
  }

  /// The text of what join() gave.
  std::string decode(const std::string& joined) const {
    const std::string words = tokenizer ? tokenizer->decode(joined) : joined;
    return moses_language ? text::detokenize_moses(words, *moses_language) : words;
  }
};

}  // namespace fairtrain::inference
