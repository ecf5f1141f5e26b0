#include "fairtrain/prepare/sources/decode_command.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <iomanip>
#include <sstream>
#include <vector>

#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

/// A program's harmless words, between spaces.
struct Decoding {
  std::string_view program;
  std::string_view switches;
  std::string_view with_value;
  /// These take a value too, but before the input they would say how to misread it.
  std::string_view for_output;
  std::string_view picks_channel;  ///< Its value counts from 1.
};

constexpr auto kDecodings = std::to_array<Decoding>({
    {"cat"},
    {"flac",
     "-c -d -s -f -cd -dc -cs -sc -ds -sd -cds -csd -dcs -dsc -scd -sdc --decode --stdout "
     "--silent --totally-silent"},
    {"sph2pipe", "-p", "-f", "", "-c"},
    {"sox", "-q -D -G -R -V0 -V1 -V2 dither", "-t --type -c -b -e", "-r --rate rate channels",
     "remix"},
    {"ffmpeg", "-i -y -vn -nostdin -hide_banner", "-v -loglevel -threads",
     "-f -ar -ac -ab -acodec -c:a -sample_fmt"},
    {"mpg123", "-q -m --mono", "-w -r"},
    {"lame", "--decode --quiet --silent"},
    {"oggdec", "-Q --quiet", "-o"},
    {"opusdec", "--quiet --force-wav", "--rate"},
});

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(text::split_fields(words), word) > 0;
}

std::vector<std::string> shell_words(std::string_view stage) {
  std::istringstream stream{std::string(stage)};
  std::vector<std::string> words;
  for (std::string word; stream >> std::ws && !stream.eof(); words.push_back(word)) {
    stream >> std::quoted(word, stream.peek() == '\'' ? '\'' : '"');
  }
  return words;
}

/// Adds what one program of the pipeline does to `decoded`. False if that is more than decoding.
bool take_stage(std::string_view stage, DecodedFile& decoded) {
  const std::vector<std::string> words = shell_words(stage);
  if (words.empty()) return false;
  const auto* known = std::ranges::find(
      kDecodings, std::filesystem::path(words[0]).filename().native(), &Decoding::program);
  if (known == kDecodings.end()) return false;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (is_among(word, known->switches) || is_among(word, "- pipe: pipe:0 pipe:1 /dev/stdout")) {
      continue;
    }
    if (is_among(word, known->picks_channel)) {
      const auto channel = ++i < words.size() ? text::parse_count(words[i]) : std::nullopt;
      if (channel < 1 || decoded.channel) return false;
      decoded.channel = *channel - 1;
    } else if (is_among(word, known->with_value) ||
               (is_among(word, known->for_output) && !decoded.file.empty())) {
      ++i;
    } else if (word.starts_with('-') || !decoded.file.empty()) {
      return false;
    } else {
      decoded.file = word;
    }
  }
  return !decoded.file.empty();
}

}  // namespace

std::optional<DecodedFile> parse_decode_command(std::string_view command) {
  command = trim(command);
  if (command.ends_with('|')) command.remove_suffix(1);
  if (command.find_first_of("$`;&<>*?\\") != std::string_view::npos) return std::nullopt;
  DecodedFile decoded;
  for (const std::string_view stage : split_at(command, '|')) {
    if (!take_stage(stage, decoded)) return std::nullopt;
  }
  return decoded;
}

}  // namespace fairtrain::prepare
