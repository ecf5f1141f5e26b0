#include "fairtrain/preprocess/arguments.h"

#include <algorithm>
#include <thread>

#include "fairtrain/base/command_line.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/flag_choice.h"
#include "fairtrain/base/strings.h"

namespace fairtrain::preprocess {
namespace {

constexpr const char* kExample =
    "fairtrain-preprocess -s en -t de --trainpref text/train --validpref text/valid \\\n"
    "      --joined-dictionary --destdir data-bin\n"
    "  fairtrain-preprocess -s source -t target --trainpref raw/train --validpref raw/valid \\\n"
    "      --bpe gpt2 --srcdict hf://facebook/bart-large-cnn --joined-dictionary --destdir "
    "data-bin";

void require(bool holds, std::string what, std::string fix) {
  if (!holds) throw UserError({.what = std::move(what), .fix = std::move(fix)});
}

void add_splits(const std::string& name, const std::string& prefixes, std::vector<Split>& splits) {
  if (prefixes.empty()) return;
  int64_t number = 0;
  for (const std::string_view prefix : split_at(prefixes, ',')) {
    splits.push_back({number == 0 ? name : name + std::to_string(number), std::string(prefix)});
    ++number;
  }
}

void declare_side(CommandLine& line, const std::string& name, const std::string& tag, Side& side) {
  line.option(fmt::format("-{},--{}-lang", name.front(), name), side.language,
              fmt::format("The {} files' ending, such as en.", name));
  line.option(
      fmt::format("--{}dict", tag), side.dictionary,
      fmt::format(
          "Use this {} dictionary: a dict.txt, or that of a Hugging Face folder or hf://ORG/NAME.",
          name));
  line.option("--threshold" + tag, side.limits.least_count,
              fmt::format("Rarer {} words become <unk>.", name));
  line.option("--nwords" + tag, side.limits.most_symbols,
              fmt::format("The most {} symbols, with the four specials.", name));
}

}  // namespace

std::optional<Arguments> Arguments::parse(const std::vector<std::string>& argv) {
  Arguments given;
  Side source, target;
  std::string train, valid, test, format, unused;
  bool only_source = false, unused_flag = false;
  std::optional<int64_t> workers;
  CommandLine line("fairtrain-preprocess",
                   "Makes dictionaries and binarizes text, as fairseq-preprocess does.", kExample);
  line.let_last_value_win();
  line.option("--trainpref", train,
              "The training text, less its language ending. New dictionaries are made from it.");
  line.option("--validpref", valid, "The validation text; or several, separated by commas.");
  line.option("--testpref", test, "The test text; or several, separated by commas.");
  line.option("--destdir", given.folder, "The folder to write; data-bin by default.");
  declare_side(line, "source", "src", source);
  declare_side(line, "target", "tgt", target);
  line.flag("--joined-dictionary", given.joined, "One dictionary for both languages.");
  line.flag("--only-source", only_source, "There is no target.");
  line.flag("--dict-only", given.only_dictionaries, "Write the dictionaries, and no data.");
  line.option("--padding-factor", source.limits.multiple,
              "A new dictionary's size is a multiple of this; 8 by default.");
  line.option("--workers", workers, "The most threads to use; by default one for each core.");
  line.option("--dataset-impl", format, "The format, which must be mmap.");
  given.bpe.declare_flags(line);
  for (const char* flag :
       {"--task", "--seed", "--log-format", "--log-interval", "--user-dir", "--tokenizer"}) {
    line.option(flag, unused, "Accepted for fairseq's sake, and changes nothing.");
  }
  line.flag("--cpu,--fp16,--no-progress-bar", unused_flag,
            "Accepted for fairseq's sake, and change nothing.");
  if (!line.parse(argv)) return std::nullopt;

  flag_choice<int>("--dataset-impl", format, {"mmap"});
  if (!train.empty()) given.splits.push_back({"train", train});
  add_splits("valid", valid, given.splits);
  add_splits("test", test, given.splits);
  require(!given.splits.empty() || given.only_dictionaries, "there is no text to binarize",
          "give --trainpref, --validpref or --testpref; see --help");
  require(only_source || (!source.language.empty() && !target.language.empty()),
          "the languages are not named", "give --source-lang and --target-lang, or --only-source");
  require(only_source || source.language != target.language,
          "the source and the target have the same name",
          "give their files two endings, such as source and target");
  require((source.language + target.language).find('/') == std::string::npos,
          "a language's name has a slash in it", "give just the files' ending, such as en");
  if (given.joined) {
    require(source.dictionary.empty() || target.dictionary.empty(),
            "--joined-dictionary takes --srcdict or --tgtdict, but not both", "remove one");
    source.dictionary = target.dictionary = source.dictionary + target.dictionary;
  }
  target.limits.multiple = source.limits.multiple;
  given.sides = {source};
  if (!only_source) given.sides.push_back(target);
  if (given.joined)
    given.pooled = target.language.empty() ? given.sides : std::vector{source, target};
  for (const Side& side : given.sides) {
    require(!side.dictionary.empty() || !train.empty(),
            "there is no training text to make a dictionary from",
            "give --trainpref, or name the dictionaries with --srcdict and --tgtdict");
  }
  // fairseq spells a missing language as Python's None.
  given.pair =
      fmt::format("{}-{}", source.language, target.language.empty() ? "None" : target.language);
  const int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  given.threads = std::clamp<int64_t>(workers.value_or(cores), 1, cores);
  return given;
}

}  // namespace fairtrain::preprocess
