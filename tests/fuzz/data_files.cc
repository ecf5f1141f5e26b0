// Any bytes are read as one of the files of text, cuts and clips, or give a UserError.

#include <array>
#include <cstddef>
#include <cstdint>

#include "fairtrain/data/cuts/cut_features.h"
#include "fairtrain/data/cuts/cut_list.h"
#include "fairtrain/data/cuts/feature_files.h"
#include "fairtrain/data/manifest.h"
#include "fairtrain/data/token_file.h"
#include "fairtrain/data/tokenizer_files.h"
#include "fairtrain/text/moses.h"
#include "fairtrain/text/normalize.h"
#include "fairtrain/text/transducer_tokens.h"
#include "tests/fuzz/files.h"

namespace fairtrain::fuzz {
namespace {

using Bytes = std::string_view;
using text::Tokenizer;

void binarized(Bytes index, Bytes ids) {
  file_of("a.bin", ids);
  const data::TokenFile file(file_of("a.idx", index).replace_extension(), 1000, 16);
  for (int64_t row = 0; row < file.rows(); ++row) file.row(row);
}

void dictionary(Bytes rows, Bytes line) {
  text::Dictionary::read(file_of("dict.txt", rows)).encode(line);
}

void token_table(Bytes rows, Bytes line) {
  text::read_transducer_tokens(file_of("tokens.txt", rows)).encode(line);
}

void use(const Tokenizer::Files& files, Bytes line) {
  const Tokenizer tokenizer = Tokenizer::of(files, "a").value();
  tokenizer.decode(line);
  if (text::is_utf8(line)) tokenizer.decode(tokenizer.encode(line));
}

void gpt2(Bytes merges, Bytes line) { use({{Tokenizer::kGpt2Merges, std::string(merges)}}, line); }

void gpt2_numbers(Bytes numbers, Bytes line) {
  use({{Tokenizer::kGpt2Merges, "t h"}, {Tokenizer::kGpt2Numbers, std::string(numbers)}}, line);
}

void subwords(Bytes codes, Bytes line) {
  use({{Tokenizer::kSubwordCodes, std::string(codes)}}, line);
}

void pieces(Bytes model, Bytes line) {
  text::transducer_tokens(text::PieceModel(model, "a"));
  use({{Tokenizer::kPieceModel, std::string(model)}}, line);
}

void hugging_face(Bytes tokenizer, Bytes added) {
  if (!added.empty()) file_of("added_tokens.json", added);
  data::HuggingFaceVocabulary::in(file_of("tokenizer.json", tokenizer).parent_path());
}

void sentence(Bytes language, Bytes line) {
  if (!text::is_utf8(line)) return;
  text::detokenize_moses(line, language);
  text::normalize(line, {.language = std::string(language)});
}

/// Every track reads `store`, and none its audio. Training leaves out long cuts as well.
void cuts(Bytes lines, Bytes store) {
  const auto list = data::CutList::read(file_of("a.jsonl", lines), /*transcribed=*/true);
  const std::filesystem::path file = file_of("store", store);
  for (int64_t row = 0; row < list->size(); ++row) {
    data::Cut cut = list->at(row);
    for (data::Cut::Track& track : cut.tracks) {
      track.audio.reset();
      if (!track.features) continue;
      track.features->path = file;
      if (track.features->type == "lilcom_chunky") continue;
      track.features->path = file.parent_path();
      track.features->key = file.filename();
    }
    if (cut.samples < 1'000'000) list->filter_banks(cut, row, /*from_audio=*/false);
  }
}

void features(Bytes type, Bytes store) {
  const std::filesystem::path folder = file_of("store", store).parent_path();
  data::read_stored_features({std::string(type), folder, "store", 1}, 3);
}

void manifest(Bytes rows, Bytes labels) {
  const auto read = data::Manifest::read(file_of("a.tsv", rows));
  for (int64_t row = 0; row < read.size(); ++row) {
    read.clip_name(row);
    read.video_path(row);
    read.audio_path(row);
  }
  data::read_labels(file_of("a.wrd", labels), read);
}

constexpr std::array kParsers{binarized, dictionary,   token_table, gpt2, gpt2_numbers, subwords,
                              pieces,    hugging_face, sentence,    cuts, features,     manifest};

}  // namespace
}  // namespace fairtrain::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fairtrain::fuzz::run_one_of(fairtrain::fuzz::kParsers, {data, data + size});
}
