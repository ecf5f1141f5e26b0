#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fairtrain::prepare {

struct DecodedFile {
  std::string file;
  std::optional<int64_t> channel;  ///< From 0.
};

/// The file that a shell pipeline such as `flac -c -d -s a.flac |` decodes. Nothing if it does more
/// than pick a channel and convert the format or the rate, or has a word that is not known here.
/// Runs nothing.
std::optional<DecodedFile> parse_decode_command(std::string_view command);

}  // namespace fairtrain::prepare
