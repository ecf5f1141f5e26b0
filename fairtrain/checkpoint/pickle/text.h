#pragma once

#include <string>
#include <string_view>

/// Our strings are bytes, and a file name need not be UTF-8; Python's strings must decode. As in
/// Python's `os.fsdecode`, a stray byte travels as a code point from U+DC80 to U+DCFF.
namespace fairtrain::checkpoint::pickle {

std::string to_python_text(std::string_view bytes);
std::string from_python_text(std::string text);

/// Python's `text.encode("latin1")`, by which protocol 2 stores bytes.
std::string encode_latin1(std::string_view text);

}  // namespace fairtrain::checkpoint::pickle
