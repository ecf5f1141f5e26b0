#include "tests/stand_in/corpus.h"

#include "fairtrain/base/files.h"
#include "fairtrain/base/random.h"
#include "fairtrain/prepare/labels.h"
#include "fairtrain/prepare/piece_training.h"
#include "fairtrain/text/pieces.h"
#include "tests/audio/wave.h"

namespace fairtrain::stand_in {

void write_corpus(const testing::TempFolder& folder, const std::string& subset,
                  const std::vector<int64_t>& lengths, int64_t samples_per_letter,
                  int64_t samples_per_unit) {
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
  write_labels("", "km", "0123456789", samples_per_unit);
}

void write_clips(const testing::TempFolder& folder, const std::string& subset,
                 const std::vector<int64_t>& frames) {
  constexpr int64_t kSide = 24, kSamplesPerFrame = 640;
  std::vector<int64_t> samples;
  for (const int64_t count : frames) samples.push_back(count * kSamplesPerFrame);
  write_corpus(folder, subset, samples, 3 * kSamplesPerFrame, kSamplesPerFrame);
  Random random(RandomKey(1).child(subset));
  std::string manifest = ".\n";
  for (size_t i = 0; i < frames.size(); ++i) {
    std::string video = fmt::format("YUV4MPEG2 W{0} H{0} F25:1 Cmono\n", kSide);
    for (int64_t pixel = 0; pixel < frames[i] * kSide * kSide; ++pixel) {
      if (pixel % (kSide * kSide) == 0) video += "FRAME\n";
      video += static_cast<char>(random.below(256));
    }
    folder.write(fmt::format("{}{}.y4m", subset, i), video);
    manifest +=
        fmt::format("{0}{1}\t{0}{1}.y4m\t{0}{1}.wav\t{2}\t{3}\n", subset, i, frames[i], samples[i]);
  }
  folder.write(subset + ".tsv", manifest);

  const std::string words = read_file(folder.path() / (subset + ".ltr"));
  folder.write(subset + ".wrd", words);
  prepare::Subset alphabet;
  alphabet.utterances.emplace_back().text =
      "| e t a o n i h s r d l u m w c f g y p b v k ' x j q z";
  const std::string model = prepare::train_piece_model({&alphabet, 1}, 40, /*bpe=*/false);
  folder.write("pieces.model", model);
  folder.write("dict.wrd.txt", prepare::write_dictionary({}, &prepare::Utterance::symbols,
                                                         text::PieceModel(model, "").pieces()));
}

}  // namespace fairtrain::stand_in
