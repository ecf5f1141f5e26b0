#include "fairtrain/app/generate_arguments.h"

#include <array>
#include <map>

#include "fairtrain/app/plugins.h"
#include "fairtrain/base/command_line.h"
#include "fairtrain/base/flag_choice.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/scalar.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/tasks/text/text_task.h"

namespace fairtrain::app {
namespace {

constexpr const char* kGenerateExample =
    "fairtrain-generate data-bin --path checkpoints/checkpoint_best.pt --beam 5 --remove-bpe\n"
    "  fairtrain-generate --path hf://facebook/bart-large-cnn --input articles.txt\n"
    "  fairtrain-generate --config-dir configs/av_hubert --help    (decoding with AV-HuBERT)";

constexpr auto kSearchFlags = std::to_array<std::pair<const char*, const char*>>(
    {{"beam", "The hypotheses kept for each sentence; 5 by default."},
     {"max_len_a", "An output has at most A x the source's length + B tokens; 0 by default."},
     {"max_len_b", "That B; 200 by default."},
     {"min_len", "The fewest tokens in an output; 1 by default."},
     {"lenpen", "A score is divided by the length to this power; above 1 favours long outputs."},
     {"unkpen", "Subtracted from the score of <unk>."},
     {"temperature", "Logits are divided by this."},
     {"no_repeat_ngram_size", "No run of so many tokens comes twice."}});

/// Flags of fairseq-generate that would change the result, besides --iter-decode-* and --retain-*.
constexpr auto kLackingFlags = std::to_array<std::string_view>(
    {"--sampling", "--sampling-topk", "--sampling-topp", "--diverse-beam-groups",
     "--diversity-rate", "--constraints", "--match-source-len", "--replace-unk",
     "--score-reference", "--print-alignment", "--lm-path", "--model-overrides",
     "--diverse-beam-strength", "--print-step", "--lm-weight", "--decoding-format", "--eos-token",
     "--sacrebleu-char-level"});

/// Refuses the flags above, and gives a bare --remove-bpe its value.
void prepare_words(std::vector<std::string>& words) {
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    if (std::ranges::count(kLackingFlags, flag) > 0 || flag.starts_with("--iter-decode-") ||
        flag.starts_with("--retain-")) {
      throw UserError(
          {.what = fmt::format("fairtrain lacks fairseq's {}, which would change the result", flag),
           .fix = "remove it"});
    }
    // In older versions of fairseq the flags of padding took a value.
    if (flag.starts_with("--left-pad-") && i + 1 < words.size() &&
        (words[i + 1] == "True" || words[i + 1] == "False"))
      words.erase(words.begin() + i + 1);
    const bool bare = i + 1 == words.size() || words[i + 1].starts_with('-');
    if (bare && (words[i] == "--remove-bpe" || words[i] == "--post-process"))
      words[i] += "=subword_nmt";
  }
}

void require_at_least(std::string_view flag, std::optional<int64_t> value, int64_t least = 1) {
  if (value.value_or(least) < least)
    throw UserError({.what = fmt::format("{} must be at least {}, not {}", flag, least, *value)});
}

void declare_subset_flags(CommandLine& line, GenerateArguments& given) {
  inference::SubsetTranslation& translation = given.translation;
  line.option("--gen-subset", translation.subset, "The subset to decode; test by default.");
  line.option("-s,--source-lang", given.pairs.languages.source,
              "The source's language. By default from the files' names.");
  line.option("-t,--target-lang", given.pairs.languages.target, "The target's language.");
  line.option("--max-source-positions", given.max_source_positions,
              "The most tokens in a source; 1024 by default, or with --input the model's.");
  line.option("--max-target-positions", given.pairs.max_target_positions,
              "The most tokens in a reference; 1024 by default.");
  line.flag("--truncate-source", given.pairs.truncates_source,
            "Cut a longer source. --input always does.");
  line.flag("--skip-invalid-size-inputs-valid-test", given.pairs.skips_long,
            "Skip a pair that is too long.");
  line.option("--prefix-size", translation.prefix_size, "Force so many tokens of each reference.");
  line.option("--num-shards", translation.shards, "Deal the batches out among so many runs.");
  line.option("--shard-id", translation.shard, "Which of those this is, from 0.");
  line.option("--seed", translation.seed, "Orders the sentences of a subset other than test.");
  line.flag("--quiet", translation.quiet, "Print only the score.");
  line.option("--results-path", given.results_folder,
              "Write generate-SUBSET.txt in this folder, and not to stdout.");
  line.flag("--sacrebleu-lowercase", translation.lower_case, "sacreBLEU ignores case.");
}

void check_generate_arguments(const GenerateArguments& given) {
  const inference::SubsetTranslation& translation = given.translation;
  if (given.data.empty() && given.input.empty()) {
    throw UserError({.what = "there is no text to work on",
                     .fix = "name a folder of binarized data, or raw text with --input FILE"});
  }
  if (given.input.empty() && (given.json || given.begins_with_bos || given.buffer_size)) {
    throw UserError({.what = "--json, --bos and --buffer-size are for raw text",
                     .fix = "give --input FILE, or leave them out"});
  }
  if (!given.input.empty() && (given.undoes_moses || translation.prefix_size > 0 ||
                               translation.shards > 1 || !given.results_folder.empty())) {
    throw UserError({.what = "--tokenizer moses, --prefix-size, --num-shards and --results-path "
                             "are for binarized data",
                     .fix = "leave them out with --input. If the model needs Moses' tokenizer, "
                            "apply it to the text first"});
  }
  require_at_least("--nbest", translation.nbest);
  require_at_least("--max-tokens", translation.limits.max_samples);
  require_at_least("--batch-size", translation.limits.max_utterances);
  require_at_least("--required-batch-size-multiple", translation.limits.multiple);
  require_at_least("--buffer-size", given.buffer_size, 0);
  require_at_least("--max-source-positions", given.max_source_positions, 2);
  require_at_least("--shard-id", translation.shard, 0);
  require_at_least("--num-shards", translation.shards, translation.shard + 1);
  text::join_symbols(text::Dictionary(), {},
                     translation.speller.post_process);  // It throws for an unknown name.
  decode::BeamOptions::read(given.search);
}

}  // namespace

LoadRequest GenerateArguments::load_request() const {
  const at::Device device = inference::choose_device(force_cpu);
  return {.runtime = {device, device.is_cpu() ? at::kFloat : precision},
          .data_folder = data.empty() ? "" : tasks::TextTaskOptions{data}.folders().front()};
}

std::optional<GenerateArguments> GenerateArguments::parse(std::vector<std::string> argv) {
  using config::Value;
  prepare_words(argv);
  GenerateArguments given{.search = Value(Value::Map()),
                          .pairs = {.max_target_positions = 1024, .needs_targets = false},
                          .translation = {.subset = "test", .limits = {.multiple = 8}}};
  inference::SubsetTranslation& translation = given.translation;
  std::map<std::string, std::string> search;
  std::string task, scoring, bleu_tokenizer, tokenizer, bos, unused;
  bool unnormalized = false, fp16 = false, bf16 = false, old_sacrebleu = false, unused_flag = false;

  CommandLine line("fairtrain-generate",
                   "Decodes and scores binarized data as fairseq-generate does. With --input it "
                   "reads raw text, and\n"
                   "prints for each line its translation, its summary, its label, or the line with "
                   "each <mask> filled.",
                   kGenerateExample);
  line.let_last_value_win();
  line.option(
      "data", given.data,
      "A folder that fairtrain-preprocess wrote. With --input it only lends its dictionaries.");
  line.option("--path", given.models,
              "A checkpoint, a Hugging Face folder or hf://ORG/NAME. Several, separated by colons, "
              "are an ensemble.",
              CommandLine::Need::kRequired);
  line.option(
      "--input", given.input,
      "A file of raw text, or - for standard input. A tab parts a pair of sentences to classify.");
  line.flag("--json", given.json,
            "With --input: print an object for each line, with tokens and scores.");
  line.option("--bos", bos,
              "With --input: true puts <s> before each source and forces it first, false does "
              "neither. By default as suits the model.");
  line.option("--buffer-size", given.buffer_size,
              "With --input: the lines read at once; 2000 by default, and 1 from a terminal.");
  for (const auto& [key, help] : kSearchFlags)
    line.option("--" + replace_all(key, "_", "-"), search[key], help);
  line.flag("--unnormalized", unnormalized, "Scores are not divided by the length.");
  line.option("--nbest", translation.nbest, "The hypotheses to print.");
  line.option("--remove-bpe,--post-process", translation.speller.post_process,
              "Join subwords: alone it deletes '@@ ', or give sentencepiece.");
  given.bpe.declare_flags(line);
  line.option("--tokenizer", tokenizer, "With moses, undo Moses' tokenizer in the output.");
  line.option("--scoring", scoring, "bleu (fairseq's, on tokens; the default) or sacrebleu.");
  line.option("--sacrebleu-tokenizer", bleu_tokenizer, "13a (the default), none or char.");
  declare_subset_flags(line, given);
  line.option("--max-tokens", translation.limits.max_samples,
              "The most source tokens in a batch; 12000 by default.");
  line.option("--batch-size,--max-sentences", translation.limits.max_utterances,
              "The most sentences in a batch.");
  line.option("--required-batch-size-multiple", translation.limits.multiple,
              "Batches above this size hold a multiple of it.");
  line.flag("--cpu", given.force_cpu, inference::kCpuHelp);
  line.flag("--fp16,--memory-efficient-fp16", fp16, "On a GPU, compute in fp16.");
  line.flag("--bf16", bf16, "On a GPU, compute in bf16.");
  declare_user_dir(line, given.user_dir);
  line.option("--task", task, "It can only be translation.");
  for (const char* flag : {"--num-workers", "--log-format", "--log-interval", "--dataset-impl",
                           "--distributed-world-size", "--data-buffer-size", "--train-subset",
                           "--arch", "--criterion"})
    line.option(flag, unused, "Accepted for fairseq's sake, and changes nothing.");
  line.flag(
      "--no-progress-bar,--left-pad-source,--left-pad-target,--no-beamable-mm,"
      "--distributed-no-spawn,--no-early-stop,--no-seed-provided",
      unused_flag, "Accepted for fairseq's sake, and change nothing.");
  line.flag("--sacrebleu", old_sacrebleu, "As in fairseq 0.12, it changes nothing; see --scoring.");
  if (!line.parse(argv)) return std::nullopt;

  log::set_console(log::Console::kStderr);
  if (old_sacrebleu)
    log::notice(
        "--sacrebleu changes nothing, as in fairseq 0.12; for sacreBLEU's score give --scoring "
        "sacrebleu");
  for (const auto& [key, text] : search) {
    if (!text.empty())
      given.search.put(key, Value(config::override_scalar(text),
                                  fmt::format("--{} {}", replace_all(key, "_", "-"), text)));
  }
  if (unnormalized) given.search.put("unnormalized", Value(true));
  flag_choice<int>("--task", task, {"translation"});
  given.undoes_moses = flag_choice<bool>("--tokenizer", tokenizer, {"space", "moses"});
  if (flag_choice<bool>("--scoring", scoring, {"bleu", "sacrebleu"})) {
    translation.sacrebleu = flag_choice<text::BleuTokenizer>(
        "--sacrebleu-tokenizer", bleu_tokenizer, {"13a", "none", "char"});
  }
  if (!bos.empty()) given.begins_with_bos = flag_choice<bool>("--bos", bos, {"false", "true"});
  given.precision = bf16 ? at::kBFloat16 : fp16 ? at::kHalf : at::kFloat;
  if (!translation.limits.max_samples && !translation.limits.max_utterances)
    translation.limits.max_samples = 12000;
  given.pairs.subset = translation.subset;
  check_generate_arguments(given);
  return given;
}

}  // namespace fairtrain::app
