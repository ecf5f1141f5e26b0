#include "fairtrain/preprocess/command.h"

#include <filesystem>

#include <unistd.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/hub/hub.h"
#include "fairtrain/preprocess/arguments.h"
#include "fairtrain/preprocess/binarizer.h"

namespace fairtrain::preprocess {
namespace {

namespace fs = std::filesystem;

/// A hidden folder in which the outputs wait until all are whole, so that a failure changes
/// nothing.
class Staging {
 public:
  explicit Staging(const fs::path& folder)
      : folder_(folder), path_(folder / fmt::format(".partial-{}", getpid())) {
    remove();
    make_folders(path_);
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() { remove(); }

  const fs::path& path() const { return path_; }

  void publish() const {
    for (const fs::path& file : files_under(path_)) {
      const fs::path place = folder_ / file.lexically_relative(path_);
      make_folders(place.parent_path());
      link_or_copy(file, place);
    }
  }

 private:
  void remove() const {
    std::error_code absent;
    fs::remove_all(path_, absent);
  }

  fs::path folder_;
  fs::path path_;
};

std::string dictionary_name(const Side& side) { return side.file("dict") + ".txt"; }

bool names_model(const Side& side) {
  return hub::is_address(side.dictionary) || fs::is_directory(side.dictionary);
}

[[noreturn]] void refuse_to_replace(const fs::path& dictionary) {
  throw UserError(
      {"there is a dictionary already, and data that was binarized with it needs it",
       dictionary.string(),
       "choose another --destdir; or, to add data, name this one with --srcdict or --tgtdict"});
}

void check_files(const Arguments& given) {
  for (const Side& side : given.sides) {
    const fs::path dictionary = fs::path(given.folder) / dictionary_name(side);
    if (side.dictionary.empty() && fs::exists(dictionary)) refuse_to_replace(dictionary);
    for (const Split& split : given.splits) {
      if (fs::exists(side.file(split.prefix))) continue;
      throw UserError(
          {fmt::format("the text of '{}' does not exist", split.name), side.file(split.prefix),
           "give the path less its language ending, such as text/train for text/train.en"});
    }
  }
}

/// The tokenizer that --bpe asks for. A model that gives the dictionary gives its files too.
std::optional<text::Tokenizer> choose_tokenizer(const Arguments& given) {
  const Side& source = given.sides.front();
  const fs::path kept = fs::path(given.folder) / data::kTokenizerFolder;
  const std::optional<text::Tokenizer> earlier = data::tokenizer_in(kept);
  if (earlier && given.bpe.name.empty()) {
    throw UserError(
        {fmt::format("this folder's data was cut by the tokenizer {}, and this text would not be",
                     earlier->name()),
         kept.string(),
         fmt::format("add --bpe {}; or, if the text is already cut, --bpe none", earlier->name())});
  }
  if (given.bpe.name.empty() || !names_model(source)) return given.bpe.load(earlier);
  return given.bpe.load(data::HuggingFaceVocabulary::of(source.dictionary).tokenizer);
}

Vocabulary make_vocabulary(const Arguments& given, const Side& side, const Binarizer& binarizer) {
  if (names_model(side))
    return Vocabulary::of_symbols(data::HuggingFaceVocabulary::of(side.dictionary).symbols);
  if (!side.dictionary.empty()) return Vocabulary::read(side.dictionary);
  std::vector<std::string> files;
  for (const Side& counted : given.joined ? given.pooled : std::vector{side})
    files.push_back(counted.file(given.splits.front().prefix));
  const WordTable counts = binarizer.count_words(files);
  if (counts.empty())
    throw UserError(
        {"the training text has no words", files.front(), "check that this is the right file"});
  return Vocabulary::of_counts(counts, side.limits);
}

/// Binarizes one file, logs what fairseq logs, and returns its number of lines.
int64_t binarize_split(const Arguments& given, const Side& side, const Split& split,
                       const Vocabulary& vocabulary, const Binarizer& binarizer,
                       const fs::path& folder) {
  const std::string label = side.language.empty() ? "None" : side.language,
                    file = side.file(split.prefix);
  const std::string name =
      side.language.empty() ? split.name : side.file(split.name + '.' + given.pair);
  log::info("[{}] Dictionary: {} types", label, vocabulary.size());
  const auto [sentences, tokens, replaced] = binarizer.binarize(file, vocabulary, folder / name);
  if (sentences == 0)
    throw UserError({"this file is empty", file, "check that this is the right file"});
  const double percent = 100.0 * static_cast<double>(replaced) / static_cast<double>(tokens);
  // Python keeps a point in a whole number.
  std::string share = fmt::format("{:.3g}", percent);
  if (share.find_first_of(".e") == std::string::npos) share += ".0";
  log::info("[{}] {}: {} sents, {} tokens, {}% replaced (by <unk>)", label, file, sentences, tokens,
            share);
  if (percent > 50) {
    log::notice(
        "most of {} is not in the dictionary. If it is raw text, add --bpe with the dictionary's "
        "tokenizer",
        file);
  }
  return sentences;
}

void require_same_lines(const Arguments& given, const Split& split, int64_t sources,
                        int64_t targets) {
  if (sources == targets) return;
  throw UserError(
      {.what = fmt::format("'{}' has {} source lines but {} target lines", split.name, sources,
                           targets),
       .where = fmt::format("{} and {}", given.sides[0].file(split.prefix),
                            given.sides[1].file(split.prefix)),
       .fix = "they must match line for line; a stray carriage return also ends a line"});
}

void write_tokenizer(const text::Tokenizer& tokenizer, const fs::path& destination,
                     const fs::path& staging) {
  const auto earlier = data::tokenizer_in(destination / data::kTokenizerFolder);
  if (earlier && earlier->files() != tokenizer.files()) {
    throw UserError({"this folder's data was made with another tokenizer",
                     (destination / data::kTokenizerFolder).string(),
                     "choose another --destdir, or use that tokenizer"});
  }
  make_folders(staging / data::kTokenizerFolder);
  for (const auto& [name, content] : tokenizer.files())
    write_file(staging / data::kTokenizerFolder / name, content);
}

}  // namespace

int preprocess_command(const std::vector<std::string>& argv) {
  const std::optional<Arguments> parsed = Arguments::parse(argv);
  if (!parsed) return 0;
  const Arguments& given = *parsed;
  check_files(given);
  const Binarizer binarizer{choose_tokenizer(given), given.threads};
  const Staging staging(given.folder);
  log::add_file(fs::path(given.folder) / "preprocess.log");
  if (binarizer.tokenizer) write_tokenizer(*binarizer.tokenizer, given.folder, staging.path());

  std::optional<Vocabulary> vocabulary;
  std::map<std::string, int64_t> source_lines;
  for (const Side& side : given.sides) {
    if (!vocabulary || !given.joined) vocabulary = make_vocabulary(given, side, binarizer);
    write_file(staging.path() / dictionary_name(side), vocabulary->file_text());
    const fs::path earlier = fs::path(given.folder) / dictionary_name(side);
    if (is_file(earlier) && !Vocabulary::read(earlier).has_same_ids(*vocabulary))
      refuse_to_replace(earlier);
    if (given.only_dictionaries) continue;
    for (const Split& split : given.splits) {
      const int64_t lines =
          binarize_split(given, side, split, *vocabulary, binarizer, staging.path());
      require_same_lines(given, split, source_lines.try_emplace(split.name, lines).first->second,
                         lines);
    }
  }
  staging.publish();
  log::info("Wrote preprocessed data to {}", given.folder);
  return 0;
}

}  // namespace fairtrain::preprocess
