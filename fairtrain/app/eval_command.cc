#include <algorithm>
#include <cstdio>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/app/scored_subset.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/inference/transcriber.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/report/scorecard.h"
#include "fairtrain/text/normalization_flags.h"

namespace fairtrain::app {
namespace {

/// One pass through the model fills a card for each setting of the search.
void fill_cards(const inference::Transcriber& transcriber, const std::string& name,
                const ScoredSubset& scored, std::vector<report::Scorecard>& cards) {
  std::function<data::FilterBanks(int64_t)> filter_banks;
  if (scored.cuts)
    filter_banks = [&](int64_t row) {
      return scored.cuts->filter_banks(scored.cuts->at(row), row, /*from_audio=*/false);
    };
  report::ProgressBar bar;
  transcriber.run({
      .count = std::ssize(scored.references),
      .files =
          [&](int64_t row) {
            return scored.manifest ? data::ClipFiles::in(*scored.manifest, row)
                                   : transcriber.files_of(scored.names[row]);
          },
      .filter_banks = filter_banks,
      .take =
          [&](int64_t row, const decode::Transcript& hypothesis) {
            for (size_t i = 0; i < cards.size(); ++i)
              cards[i].add(scored.names[row],
                           i == 0 ? hypothesis.text() : hypothesis.other_texts.at(i - 1),
                           scored.references[row], scored.speakers[row]);
          },
      .fail = [](const UserError& error) { throw error; },
      .show_progress = [&](double done) { bar.show(name, done); },
  });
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
  inference::TranscriberFlags flags{.takes_lists = true};
  std::string folder, subsets, labels, out;
  int64_t worst = 3;
  text::NormalizationFlags text_flags;
  bool json = false, normalize = false, by_speaker = false;
  CommandLine line("fairtrain-eval", "Scores a fine-tuned model on a subset.",
                   "fairtrain-eval checkpoints/checkpoint_best.pt --data /data/manifests "
                   "--subset dev --lm words.arpa");
  line.option("--data", folder, "The folder with SUBSET.tsv and SUBSET.wrd, or with lhotse's cuts.",
              kRequired);
  line.option("--subset", subsets,
              "The manifest's name, less '.tsv'; or NAME for *cuts_NAME.jsonl.gz. Several are "
              "separated by commas.",
              kRequired);
  line.option("--labels", labels,
              "The ending of the references' file. By default wrd, else ltr. For a classifier, "
              "that of the classes.");
  line.flag("--json", json,
            "Print just one JSON object, with rates in percent; or a line for each subset and pair "
            "of weights.");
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
  const report::Scorecard empty_card(normalize ? std::optional(text_flags.rules()) : std::nullopt);
  std::vector<std::pair<std::string, ScoredSubset>> all;
  for (const std::string_view part : split_at(subsets, ',')) {
    const std::string name(trim(part));
    all.emplace_back(name, ScoredSubset::read(folder, name, labels, by_speaker));
  }
  if (!out.empty()) make_folders(out);
  const auto transcriber =
      inference::Transcriber::open(flags, with_plugins(catalog, user_dir), folder);
  for (auto& [name, scored] : all) {
    if (transcriber->writes_lower_case()) {
      for (std::string& reference : scored.references)
        reference = text::with_case(reference, text::LetterCase::kLower);
    }
    const auto is_class = [&](const std::string& text) {
      return transcriber->dictionary().find(text).has_value();
    };
    if (transcriber->writes_classes() && !normalize &&
        std::ranges::none_of(scored.references, is_class)) {
      throw UserError(
          {fmt::format("no reference of '{}' is one of the model's classes", name), folder,
           "give --labels the ending of the files with the classes, as task.labels had"});
    }
    if (!normalize && !transcriber->writes_classes())
      notice_other_case(transcriber->dictionary(), scored.references);
    if (scored.manifest) {
      transcriber->audit(*scored.manifest);
    } else if (!transcriber->reads_filter_banks()) {
      throw UserError({"only a Zipformer is scored on lhotse's cuts", flags.model,
                       "make an audio manifest of them with fairtrain-prepare"});
    }
  }

  const std::vector<decode::Weights> pairs = flags.weights();
  for (const auto& [name, scored] : all) {
    std::vector<report::Scorecard> cards(pairs.size(), empty_card);
    fill_cards(*transcriber, name, scored, cards);
    const auto best = std::ranges::min_element(cards, {}, &report::Scorecard::word_errors);
    if (!json && all.size() > 1) fmt::print("{}:\n", printable(name));
    for (size_t i = 0; i < cards.size(); ++i) {
      using config::Value;
      Value::Map more;
      if (transcriber->writes_classes()) more.emplace_back("accuracy", Value(cards[i].accuracy()));
      if (all.size() > 1) more.emplace_back("subset", Value(name));
      if (pairs.size() > 1)
        more.insert(more.end(), {{"lm_weight", Value(pairs[i].lm_weight)},
                                 {"word_score", Value(pairs[i].word_score)}});
      if (json) {
        fmt::print("{}\n", cards[i].json(more));
      } else if (pairs.size() > 1) {
        fmt::print("--lm-weight {:<5g} --word-score {:<5g} WER {:.2f}%{}\n", pairs[i].lm_weight,
                   pairs[i].word_score, cards[i].word_errors(),
                   &cards[i] == &*best ? ", the best" : "");
      }
    }
    if (!json)
      fmt::print("{}{}\n", best->worst(worst),
                 transcriber->writes_classes()
                     ? fmt::format("{}accuracy {:.2f}%, {} utterances",
                                   by_speaker ? best->summary() + '\n' : "", best->accuracy(),
                                   scored.names.size())
                     : best->summary());
    if (!out.empty()) best->write_trn(out, std::filesystem::path(name).filename());
    std::fflush(stdout);
  }
  return 0;
}

}  // namespace fairtrain::app
