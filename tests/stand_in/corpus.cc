#include "tests/stand_in/corpus.h"

#include "fairtrain/base/random.h"
#include "tests/audio/wave.h"

namespace fairtrain::stand_in {

void write_corpus(const testing::TempFolder& folder, const std::string& subset,
                  const std::vector<int64_t>& lengths, int64_t samples_per_letter) {
  Random random(RandomKey(0).child(subset));
  std::string manifest = ".\n";
  for (size_t i = 0; i < lengths.size(); ++i) {
    std::vector<float> samples(lengths[i]);
    for (float& sample : samples) sample = random.uniform() - 0.5;
    folder.write(fmt::format("{}{}.wav", subset, i), testing::wave(samples));
    manifest += fmt::format("{}{}.wav\t{}\n", subset, i, lengths[i]);
  }
  folder.write(subset + ".tsv", manifest);

  const auto write_labels = [&](std::string_view prefix, std::string_view kind,
                                std::string_view symbols, int64_t samples) {
    std::string dictionary, lines;
    for (const char symbol : symbols) dictionary += fmt::format("{} 1\n", symbol);
    for (const int64_t length : lengths) {
      for (int64_t i = 0; i < length / samples; ++i) {
        lines += {symbols[static_cast<size_t>(random.uniform() * symbols.size())], ' '};
      }
      lines.back() = '\n';
    }
    folder.write(fmt::format("{}dict.{}.txt", prefix, kind), dictionary);
    folder.write(fmt::format("{}{}.{}", prefix, subset, kind), lines);
  };
  write_labels("", "ltr", "|ETAONIHSRDLUMWCFGYPBVK'XJQZ", samples_per_letter);
  write_labels("add_", "ltr", "|abcde", 2 * samples_per_letter);
  write_labels("", "km", "0123456789", 20);
}

}  // namespace fairtrain::stand_in
