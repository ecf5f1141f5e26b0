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

/// Empty if some symbol has the mark at which `post_process` parts words, or if it needs none.
/// Otherwise the name that suits the dictionary.
std::string_view better_post_process(const Dictionary& dictionary, std::string_view post_process);

/// The words that `symbols` spell, with single spaces between them and none around. The blank, pad
/// and end symbols are dropped. Throws UserError if `post_process` is not one of the names above.
std::string join_symbols(const Dictionary& dictionary, std::span<const int64_t> symbols,
                         std::string_view post_process);

}  // namespace fairtrain::text
