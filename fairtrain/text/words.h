#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/text/dictionary.h"

namespace fairtrain::text {

/// The values of fairseq's `post_process` option, "letter" first.
const std::vector<std::string>& post_process_names();

/// The `post_process` name that suits the dictionary, if no symbol has the given one's word
/// boundary mark. Empty if some symbol has it, or if `post_process` needs none.
std::string_view better_post_process(const Dictionary& dictionary, std::string_view post_process);

/// The words that `symbols` spell, with single spaces between them and none around. The blank, pad
/// and end symbols are dropped. Throws UserError if `post_process` is not one of the names above.
/// If `unknown` is not empty, it is how the unknown symbol is spelled.
std::string join_symbols(const Dictionary& dictionary, std::span<const int64_t> symbols,
                         std::string_view post_process, std::string_view unknown = "");

}  // namespace fairtrain::text
