#pragma once

#include <cstddef>
#include <string>
#include <string_view>

/// Makes users' file names and transcripts safe to write into our own output.
namespace fairtrain {

/// `text` with an escape such as \n, \x1b or \u202e for each character that would steer a terminal
/// or end a line, and \xe9 for each byte that is not UTF-8. ASCII characters in `allowed` stay.
std::string printable(std::string_view text, std::string_view allowed = "");

/// Text that is a program's result, as one field of a line. For a terminal it is printable(). For a
/// file or a pipe only tabs and line ends are escaped, so that other tools get the text itself.
std::string as_field(std::string_view text, bool for_terminal);

/// JSON text whose strings may hold any bytes, as valid UTF-8 that cannot steer a terminal. A byte
/// that is not UTF-8 reads back as the four characters \xe9; everything else reads back unchanged.
std::string printable_json(std::string_view json);

/// `text`, or if it has more than `most_bytes`, its two ends and the size of the part between them.
std::string shortened(std::string_view text, size_t most_bytes = 200);

}  // namespace fairtrain
