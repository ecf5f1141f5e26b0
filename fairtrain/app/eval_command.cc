#include <algorithm>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/app/scored_subset.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/inference/transcriber.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/report/scorecard.h"
#include "fairtrain/text/normalization_flags.h"

namespace fairtrain::app {
namespace {

void notice_other_case(const text::Dictionary& dictionary,
                       const std::vector<std::string>& references) {
  using enum text::LetterCase;
  const auto all_in = [](auto&& texts, text::LetterCase letter_case) {
    return std::ranges::all_of(
        texts, [&](const std::string& one) { return text::with_case(one, letter_case) == one; });
  };
  const auto symbols = std::span(dictionary.symbols()).subspan(text::Dictionary::kSpecials);
  const bool upper = all_in(symbols, kUpper), lower = all_in(symbols, kLower);
  if (upper == lower || all_in(references, upper ? kUpper : kLower)) return;
  log::notice(
      "the model writes only {} case, so the references' other letters count as errors; "
      "--normalize compares them in one case",
      upper ? "upper" : "lower");
}

}  // namespace

int eval_command(const std::vector<std::string>& argv, const Catalog& catalog) {
  constexpr auto kRequired = CommandLine::Need::kRequired;
  inference::TranscriberFlags flags;
  std::string folder, subset, labels, out;
  int64_t worst = 3;
  text::NormalizationFlags text_flags;
  bool json = false, normalize = false, by_speaker = false;
  CommandLine line("fairtrain-eval", "Scores a fine-tuned model on a subset.",
                   "fairtrain-eval checkpoints/checkpoint_best.pt --data /data/manifests "
                   "--subset dev --lm words.arpa");
  line.option("--data", folder, "The folder with SUBSET.tsv and SUBSET.wrd, or with lhotse's cuts.",
              kRequired);
  line.option("--subset", subset,
              "The manifest's name, less '.tsv'; or NAME for *cuts_NAME.jsonl.gz.", kRequired);
  line.option("--labels", labels, "The ending of the references' file. By default wrd, else ltr.");
  line.flag("--json", json, "Print just one JSON object, with rates in percent.");
  line.option("--worst", worst, "Show so many utterances with the most errors. Default 3.");
  line.option("--out", out, "A folder for SUBSET.hyp.trn and SUBSET.ref.trn, which sclite reads.");
  line.flag("--by-speaker", by_speaker, "Also give each speaker's rates, from SUBSET.spk.");
  line.flag(
      "--normalize", normalize,
      "Apply fairtrain-prepare's rules to both sides. Each of the next five flags implies it.");
  text_flags.declare(line);
  flags.declare(line);
  std::string user_dir;
  declare_user_dir(line, user_dir);
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);
  if (worst < 0) throw UserError({fmt::format("--worst is {}", worst), "", "give 0 or more"});
  normalize = normalize || text_flags.any_given();
  report::Scorecard card(normalize ? std::optional(text_flags.rules()) : std::nullopt);

  ScoredSubset scored = ScoredSubset::read(folder, subset, labels, by_speaker);
  std::vector<std::string>& references = scored.references;
  if (!out.empty()) make_folders(out);
  const auto transcriber =
      inference::Transcriber::open(flags, with_plugins(catalog, user_dir), folder);
  if (transcriber->writes_lower_case()) {
    for (std::string& reference : references)
      reference = text::with_case(reference, text::LetterCase::kLower);
  }
  if (!normalize) notice_other_case(transcriber->dictionary(), references);
  std::function<data::FilterBanks(int64_t)> filter_banks;
  if (scored.manifest) {
    transcriber->audit(*scored.manifest);
  } else if (transcriber->reads_filter_banks()) {
    filter_banks = [&](int64_t row) {
      return scored.cuts->filter_banks(scored.cuts->at(row), row, /*from_audio=*/false);
    };
  } else {
    throw UserError({"only a Zipformer is scored on lhotse's cuts", flags.model,
                     "make an audio manifest of them with fairtrain-prepare"});
  }
  {
    report::ProgressBar bar;
    transcriber->run({
        .count = std::ssize(references),
        .files =
            [&](int64_t row) {
              return scored.manifest ? data::ClipFiles::in(*scored.manifest, row)
                                     : transcriber->files_of(scored.names[row]);
            },
        .filter_banks = filter_banks,
        .take =
            [&](int64_t row, const decode::Transcript& hypothesis) {
              card.add(scored.names[row], hypothesis.text(), references[row], scored.speakers[row]);
            },
        .fail = [](const UserError& error) { throw error; },
        .show_progress = [&](double done) { bar.show(subset, done); },
    });
  }
  fmt::print("{}\n", json ? card.json() : card.worst(worst) + card.summary());
  if (!out.empty()) card.write_trn(out, std::filesystem::path(subset).filename());
  return 0;
}

}  // namespace fairtrain::app
