#include <algorithm>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/inference/transcriber.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/report/scorecard.h"
#include "fairtrain/text/normalization_flags.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

/// The lines of SUBSET.LABELS. By default those of SUBSET.wrd, or without that file SUBSET.ltr.
std::vector<std::string> read_references(const fs::path& folder, const std::string& subset,
                                         std::string labels, const data::Manifest& manifest) {
  const auto file_of = [&](const std::string& kind) { return folder / (subset + "." + kind); };
  if (labels.empty()) {
    labels = !fs::exists(file_of("wrd")) && fs::exists(file_of("ltr")) ? "ltr" : "wrd";
  }
  std::vector<std::string> references = data::read_labels(file_of(labels), manifest);
  for (std::string& line : references) {
    if (labels == "ltr") {
      std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\t'; });
      std::ranges::replace(line, '|', ' ');
    }
    line = text::single_spaced(line);
  }
  if (std::ranges::all_of(references, &std::string::empty)) {
    throw UserError({.what = fmt::format("every transcript of '{}' is empty", subset),
                     .where = file_of(labels).string(),
                     .fix = "fairtrain-transcribe needs no transcripts"});
  }
  return references;
}

/// The lines of SUBSET.spk.
std::vector<std::string> read_speakers(const fs::path& folder, const std::string& subset,
                                       const data::Manifest& manifest) {
  const fs::path file = folder / (subset + ".spk");
  if (!fs::exists(file)) {
    throw UserError({.what = fmt::format("the speakers of '{}' are not known", subset),
                     .where = file.string(),
                     .fix = "write this file, with each utterance's speaker on its line; "
                            "fairtrain-prepare does if its source names speakers"});
  }
  std::vector<std::string> speakers = data::read_labels(file, manifest);
  std::ranges::replace(speakers, std::string(), std::string("unknown"));
  return speakers;
}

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
  line.option("--data", folder, "The folder with SUBSET.tsv and SUBSET.wrd.", kRequired);
  line.option("--subset", subset, "The manifest's name, less '.tsv'.", kRequired);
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

  data::Manifest manifest = data::Manifest::read(data::find_manifest(folder, subset, "--subset"));
  std::vector<std::string> references = read_references(folder, subset, labels, manifest);
  const std::vector<std::string> speakers = by_speaker ? read_speakers(folder, subset, manifest)
                                                       : std::vector<std::string>(manifest.size());
  if (!out.empty()) make_folders(out);
  const auto transcriber =
      inference::Transcriber::open(flags, with_plugins(catalog, user_dir), folder);
  if (transcriber->writes_lower_case()) {
    for (std::string& reference : references)
      reference = text::with_case(reference, text::LetterCase::kLower);
  }
  if (!normalize) notice_other_case(transcriber->dictionary(), references);
  transcriber->audit(manifest);

  {
    report::ProgressBar bar;
    transcriber->run({
        .count = manifest.size(),
        .files = [&](int64_t row) { return data::ClipFiles::in(manifest, row); },
        .take =
            [&](int64_t row, const decode::Transcript& hypothesis) {
              card.add(manifest.video_path(row), hypothesis.text(), references[row], speakers[row]);
            },
        .fail = [](const UserError& error) { throw error; },
        .show_progress = [&](double done) { bar.show(subset, done); },
    });
  }
  fmt::print("{}\n", json ? card.json() : card.worst(worst) + card.summary());
  if (!out.empty()) card.write_trn(out, subset);
  return 0;
}

}  // namespace fairtrain::app
