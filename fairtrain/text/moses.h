#pragma once

#include <string>
#include <string_view>

namespace fairtrain::text {

/// Undoes Moses' tokenizer: restores the characters that it escaped, and joins punctuation to its
/// words. `language` is an ISO 639 code. English, French, Italian and Irish have rules of their own
/// for apostrophes.
std::string detokenize_moses(std::string_view tokens, std::string_view language);

}  // namespace fairtrain::text
