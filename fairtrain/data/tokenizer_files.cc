#include "fairtrain/data/tokenizer_files.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/hub/hub.h"
#include "fairtrain/hub/settings.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::data {
namespace {

using text::Tokenizer;

const std::vector<std::string> kTokenizerNames = {"gpt2", "sentencepiece", "subword_nmt",
                                                  "fastbpe"};
/// BART and RoBERTa share GPT-2's merges, so any of them serves.
constexpr const char* kHomeOfGpt2 = "hf://FacebookAI/roberta-base";

constexpr const char* kBpeHelp =
    "The tokenizer: gpt2, sentencepiece, subword_nmt, fastbpe or none.";
constexpr const char* kEncoderHelp =
    "gpt2's encoder.json. By default the numbers follow from the merges.";
constexpr const char* kMergesHelp =
    "gpt2's vocab.bpe. By default the model's, or else GPT-2's own is downloaded.";
constexpr const char* kPiecesHelp = "sentencepiece's .model file.";
constexpr const char* kCodesHelp = "The merges of subword_nmt or fastbpe.";

/// A tokenizer's file. Merges are text, which comes back with plain line ends.
std::string read_tokenizer_file(std::string_view name, const std::filesystem::path& file) {
  if (name == Tokenizer::kPieceModel || name == Tokenizer::kGpt2Numbers) return read_file(file);
  std::string content;
  for_each_line(file, [&](std::string_view line, int64_t /*number*/) {
    content.append(line).push_back('\n');
  });
  return content;
}

/// fairseq's defaults for GPT-2's files are addresses, which stored configs repeat.
bool names_file(const std::string& path) { return !path.empty() && !path.starts_with("https://"); }

std::string merges_in_json(const hub::Settings& model) {
  std::string merges = "#version: 0.2\n";
  for (const nlohmann::json& merge : model.get("merges", std::vector<nlohmann::json>())) {
    const bool is_pair = merge.is_array() && std::ranges::all_of(merge, &nlohmann::json::is_string);
    if (!is_pair && !merge.is_string()) model.fail("a merge is neither a text nor a pair of texts");
    merges += is_pair ? fmt::format("{}\n", fmt::join(merge.get<std::vector<std::string>>(), " "))
                      : merge.get<std::string>() + '\n';
  }
  return merges;
}

}  // namespace

TokenizerOptions TokenizerOptions::declare(const config::Reader& reader) {
  config::Section bpe = reader.section("bpe").incidental();
  std::vector<std::string> names = kTokenizerNames;
  names.emplace_back("none");
  const std::string name = bpe.choice("_name", "none", names,
                                      "The tokenizer that checkpoints carry. With none, that of "
                                      "the data or of the starting model.");
  const auto file = [&](const char* key, const char* help) {
    return bpe.paths().optional<std::string>(key, help).value_or("");
  };
  return {.name = name == "none" ? "" : name,
          .gpt2_encoder_json = file("gpt2_encoder_json", kEncoderHelp),
          .gpt2_vocab_bpe = file("gpt2_vocab_bpe", kMergesHelp),
          .sentencepiece_model = file("sentencepiece_model", kPiecesHelp),
          .bpe_codes = file("bpe_codes", kCodesHelp)};
}

void TokenizerOptions::declare_flags(CommandLine& line) {
  line.option("--bpe", name, kBpeHelp);
  line.option("--gpt2-encoder-json", gpt2_encoder_json, kEncoderHelp);
  line.option("--gpt2-vocab-bpe", gpt2_vocab_bpe, kMergesHelp);
  line.option("--sentencepiece-model", sentencepiece_model, kPiecesHelp);
  line.option("--bpe-codes", bpe_codes, kCodesHelp);
}

std::optional<Tokenizer> TokenizerOptions::load(std::optional<Tokenizer> at_hand) const {
  if (name == "none") return std::nullopt;
  if (!name.empty() && std::ranges::count(kTokenizerNames, name) == 0) {
    throw UserError({fmt::format("fairtrain has no tokenizer '{}'", name), "--bpe",
                     fmt::format("use one of: {}", fmt::join(kTokenizerNames, ", "))});
  }
  const std::string kind = name == "fastbpe" ? "subword_nmt" : name;
  struct NamedFile {
    const char* kind;
    const char* flag;
    const char* name;
    const std::string& path;
  };
  Tokenizer::Files files;
  std::vector<std::string> paths;
  const char* main_flag = nullptr;
  for (const NamedFile& file :
       {NamedFile{"gpt2", "--gpt2-encoder-json", Tokenizer::kGpt2Numbers, gpt2_encoder_json},
        {"gpt2", "--gpt2-vocab-bpe", Tokenizer::kGpt2Merges, gpt2_vocab_bpe},
        {"sentencepiece", "--sentencepiece-model", Tokenizer::kPieceModel, sentencepiece_model},
        {"subword_nmt", "--bpe-codes", Tokenizer::kSubwordCodes, bpe_codes}}) {
    if (file.kind == kind) main_flag = file.flag;
    if (!names_file(file.path)) continue;
    if (file.kind != kind) {
      throw UserError({fmt::format("{} is for the tokenizer {}", file.flag, file.kind), file.path,
                       fmt::format("give --bpe {} with it", file.kind)});
    }
    files[file.name] = read_tokenizer_file(file.name, file.path);
    paths.push_back(file.path);
  }
  if (auto named = Tokenizer::of(files, fmt::format("{}", fmt::join(paths, " and ")))) return named;
  if (kind.empty() || (files.empty() && at_hand && at_hand->name() == kind)) return at_hand;
  if (kind == "gpt2" && files.empty()) {
    log::info("taking GPT-2's merges from {}", kHomeOfGpt2);
    return HuggingFaceVocabulary::of(kHomeOfGpt2).tokenizer;
  }
  throw UserError(
      {.what = fmt::format("--bpe {} needs {}", name, main_flag),
       .fix = "name that file; or, for text that is to stay as it is, leave --bpe out"});
}

std::optional<Tokenizer> tokenizer_in(const std::filesystem::path& folder) {
  Tokenizer::Files files;
  for (const char* name : Tokenizer::kFileNames) {
    if (is_file(folder / name)) files[name] = read_tokenizer_file(name, folder / name);
  }
  return Tokenizer::of(files, folder.string());
}

std::optional<HuggingFaceVocabulary> HuggingFaceVocabulary::in(
    const std::filesystem::path& folder) {
  const bool in_parts = is_file(folder / "vocab.json") && is_file(folder / "merges.txt");
  const hub::Settings whole(in_parts ? "" : folder / "tokenizer.json");
  if (!in_parts && whole.part("pre_tokenizer").text("type") != "ByteLevel") return std::nullopt;
  const hub::Settings vocabulary =
      in_parts ? hub::Settings(folder / "vocab.json") : whole.part("model").part("vocab");
  const std::string merges =
      in_parts ? read_tokenizer_file(Tokenizer::kGpt2Merges, folder / "merges.txt")
               : merges_in_json(whole.part("model"));
  HuggingFaceVocabulary found{*Tokenizer::of({{Tokenizer::kGpt2Merges, merges}}, folder.string())};

  std::map<int64_t, std::string> pieces;
  for (const hub::Settings& ids : {vocabulary, hub::Settings(folder / "added_tokens.json")}) {
    for (const auto& entry : ids.values().items())
      pieces.emplace(ids.get<int64_t>(entry.key(), -1), entry.key());
  }
  for (const auto& [id, piece] : pieces) {
    if (id != std::ssize(found.symbols))
      vocabulary.fail("the vocabulary's ids do not count up from 0");
    found.symbols.push_back(found.tokenizer.gpt2()->symbol_of(piece).value_or(piece));
  }
  const std::vector<std::string> specials = text::Dictionary().symbols();
  if (found.symbols.size() < specials.size() ||
      !std::equal(specials.begin(), specials.end(), found.symbols.begin())) {
    throw UserError({"the vocabulary does not begin with <s>, <pad>, </s> and <unk>",
                     vocabulary.file().string(),
                     "use a model with the tokenizer of BART or RoBERTa"});
  }
  return found;
}

HuggingFaceVocabulary HuggingFaceVocabulary::of(const std::string& source) {
  const auto fetch = [](hub::Snapshot& snapshot) {
    snapshot.fetch("added_tokens.json");
    return (snapshot.fetch("vocab.json") && snapshot.fetch("merges.txt")) ||
           snapshot.fetch("tokenizer.json");
  };
  auto found =
      in(hub::is_address(source) ? hub::download(source, fetch) : std::filesystem::path(source));
  if (found) return std::move(*found);
  throw UserError({"this has no vocab.json and merges.txt, nor a byte-level tokenizer.json", source,
                   "name a Hugging Face model of BART's or RoBERTa's kind"});
}

}  // namespace fairtrain::data
