// Any lexicon decodes, and any text aligns, or gives a UserError. The second part of the input is
// the model's output, with a byte for each frame's likeliest symbol.

#include <array>
#include <cstddef>
#include <cstdint>

#include "fairtrain/decode/align/cutting.h"
#include "fairtrain/decode/ctc/decoder.h"
#include "fairtrain/text/unicode.h"
#include "tests/fuzz/files.h"

namespace fairtrain::fuzz {
namespace {

const text::Dictionary& letters() {
  static const text::Dictionary dictionary({"|", "A", "C", "T", "'", "É", "AT", "한"});
  return dictionary;
}

std::vector<float> heard(std::string_view frames) {
  const size_t symbols = letters().size();
  std::vector<float> values(frames.size() * symbols, -8);
  for (size_t i = 0; i < frames.size(); ++i)
    values[i * symbols + static_cast<uint8_t>(frames[i]) % symbols] = 0;
  return values;
}

void lexicon(std::string_view lines, std::string_view frames) {
  decode::Decoder(letters(), "letter", decode::SearchOptions{.lexicon = file_of("lexicon", lines)})
      .decode({heard(frames.substr(0, 50)), letters().size()});
}

void alignment(std::string_view line, std::string_view frames) {
  const std::vector<std::string_view> words = text::split_words(line);
  if (!text::is_utf8(line)) return;
  const decode::Pieces pieces(letters(), "letter");
  decode::SparseEmissions emissions;
  emissions.append({heard(frames), letters().size()});
  const decode::SpelledText spelled({words.begin(), words.end()}, pieces);
  decode::cut_into_pieces(spelled.align(emissions, {.band = 64}), 0.02, {.max_seconds = 1});
}

constexpr std::array kParsers{lexicon, alignment};

}  // namespace
}  // namespace fairtrain::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fairtrain::fuzz::run_one_of(fairtrain::fuzz::kParsers, {data, data + size});
}
