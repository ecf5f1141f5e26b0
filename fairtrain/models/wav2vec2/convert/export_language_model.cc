#include "fairtrain/models/wav2vec2/convert/export_language_model.h"

#include <fstream>
#include <numbers>

#include <fmt/ranges.h>
#include <zlib.h>

#include "fairtrain/decode/ctc/decoder.h"
#include "fairtrain/decode/language_model.h"
#include "fairtrain/hub/settings.h"

namespace fairtrain::wav2vec2 {
namespace {

namespace fs = std::filesystem;

/// The symbols by row, as pyctcdecode spells them.
std::vector<std::string> alphabet_of(const fs::path& folder) {
  const hub::Settings vocabulary(folder / "vocab.json");
  if (!vocabulary.has("|") ||
      hub::Settings(folder / "tokenizer_config.json").text("tokenizer_class") !=
          "Wav2Vec2CTCTokenizer") {
    throw UserError({.what = "transformers takes a language model only for a CTC model of letters",
                     .fix = "leave out --lm"});
  }
  std::vector<std::string> labels(vocabulary.values().size());
  for (const auto& item : vocabulary.values().items()) {
    const std::string& token = item.key();
    labels.at(item.value().get<size_t>()) = token == "<pad>"   ? ""
                                            : token == "|"     ? " "
                                            : token == "<unk>" ? "\u2047"
                                                               : token;
  }
  return labels;
}

/// Copies a file, and unpacks it if it is gzipped. Returns whether it is one of KenLM's binaries.
bool copy_unpacked(const fs::path& from, const fs::path& to) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> in(gzopen(from.c_str(), "rb"), gzclose);
  std::ofstream out(to, std::ios::binary);
  std::string block(1U << 20U, '\0');
  int size = gzread(in.get(), block.data(), block.size());
  const bool binary = block.starts_with("mmap lm");
  for (; size > 0; size = gzread(in.get(), block.data(), block.size()))
    out.write(block.data(), size);
  out.close();
  if (size < 0 || !out)
    throw RunError(
        {"cannot copy the language model", from.string(), "check that the disk has room"});
  return binary;
}

}  // namespace

std::string add_language_model(const decode::SearchOptions& search, const fs::path& folder) {
  const auto write = [&](const fs::path& name, const nlohmann::json& content) {
    write_file(folder / name, content.dump(2) + '\n');
  };
  write("alphabet.json", {{"labels", alphabet_of(folder)}, {"is_bpe", false}});
  for (const char* name : {"preprocessor_config.json", "tokenizer_config.json"}) {
    nlohmann::json settings = hub::Settings(folder / name).values();
    settings["processor_class"] = "Wav2Vec2ProcessorWithLM";
    write(name, settings);
  }

  const fs::path inner = "language_model";
  make_folders(folder / inner);
  write_file(folder / inner / "unigrams.txt",
             fmt::format("{}\n",
                         fmt::join(decode::LanguageModel::read(search.language_model)->vocabulary(),
                                   "\n")));
  // pyctcdecode's alpha multiplies a natural logarithm, and our weight one to the base 10.
  write(inner / "attrs.json", {{"alpha", search.weights.lm_weight / std::numbers::ln10},
                               {"beta", search.weights.word_score},
                               {"unk_score_offset", -10.0},
                               {"score_boundary", true}});
  const fs::path copy = folder / inner / "copy";
  const fs::path name =
      inner / (copy_unpacked(search.language_model, copy) ? "words.bin" : "words.arpa");
  fs::rename(copy, folder / name);
  return name;
}

}  // namespace fairtrain::wav2vec2
