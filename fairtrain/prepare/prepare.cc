#include "fairtrain/prepare/prepare.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/prepare/labels.h"
#include "fairtrain/prepare/output.h"
#include "fairtrain/prepare/recordings.h"
#include "fairtrain/prepare/split.h"
#include "fairtrain/prepare/summary.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;
using Units = Options::Units;

constexpr const char* kPieceModelName = "sentencepiece.model";
constexpr size_t kOmissionsShown = 10;

/// How training is told about a kind of unit.
struct LabelKind {
  const char* extension;
  const char* post_process;
};

/// In the order of Units, whose later ones are all letters.
constexpr auto kLabelKinds =
    std::to_array<LabelKind>({{"ltr", "letter"}, {"phn", "none"}, {"spm", "sentencepiece"}});

struct Subsets {
  std::vector<std::string> names;  ///< The first is the one to learn from.
  std::vector<std::vector<Utterance>> utterances;
};

std::string omissions_name(const Options& options) {
  return options.subset.empty() ? "left_out.txt" : fmt::format("left_out.{}.txt", options.subset);
}

std::vector<std::string> claimed_files(const Options& options) {
  std::vector<std::string> subsets = {options.subset}, files = {omissions_name(options)};
  if (options.subset.empty()) {
    subsets = {"train", "valid", "test"};
    files.insert(files.end(), {kPieceModelName, "add_dict.ltr.txt"});
    for (const LabelKind& kind : kLabelKinds) {
      files.push_back(fmt::format("dict.{}.txt", kind.extension));
    }
  }
  for (const std::string& subset : subsets) {
    files.insert(files.end(),
                 {subset + ".tsv", subset + ".wrd", subset + ".spk", "add_" + subset + ".ltr"});
    for (const LabelKind& kind : kLabelKinds) files.push_back(subset + '.' + kind.extension);
  }
  for (const std::string& name : files) {
    std::error_code absent;
    if (!fs::equivalent(options.source.source, options.out / name, absent)) continue;
    throw UserError({.what = "the output would replace the source",
                     .where = options.source.source.string(),
                     .fix = "choose another folder for --out"});
  }
  return files;
}

/// Omits what a manifest cannot list, and repeats, which could land on both sides of the split.
void omit_unlistable(Corpus& corpus) {
  std::map<std::pair<std::string, double>, std::string> first_seen;
  std::vector<std::optional<Omission>> verdicts;
  for (const Utterance& utterance : corpus.utterances) {
    const std::string file = utterance.audio.lexically_normal();
    const double start = utterance.segment ? utterance.segment->start_seconds : 0;
    const auto [first, is_new] = first_seen.emplace(std::pair(file, start), utterance.where);
    std::optional<Omission>& verdict = verdicts.emplace_back();
    if (!is_new) verdict = {"audio that is listed twice", utterance.where, "see " + first->second};
    if (file.find_first_of("\t\r\n") != std::string::npos) {
      verdict = {"a tab or a line break in the path", utterance.where, ""};
    }
  }
  corpus.omit(std::move(verdicts));
}

Corpus gather(const Options& options) {
  Corpus corpus = read_source(options.source);
  log::info("read {} transcripts from {}, as {}", corpus.utterances.size(),
            options.source.source.string(), corpus.layout);
  if (options.kspon) remove_kspon_marks(corpus, *options.kspon);
  if (options.units == Units::kPhones && options.lexicon.empty()) {
    normalize_phone_transcripts(corpus, options.normalization.form);
  } else {
    normalize_transcripts(corpus, options.normalization, options.skip_numerals);
  }
  if (!options.lexicon.empty()) spell_in_phones(corpus, options.lexicon, options.normalization);
  omit_unlistable(corpus);
  const bool has_transcripts = !corpus.utterances.empty();
  Progress progress("decoding", std::ssize(corpus.utterances));
  decode_recordings(corpus, progress, {options.out / "audio", options.sample_rate});
  if (corpus.utterances.empty()) {
    fmt::print(stderr, "{}", list_omissions(corpus.omissions, kOmissionsShown));
    throw UserError({.what = "the source has no usable utterance",
                     .where = options.source.source.string(),
                     .fix = has_transcripts
                                ? "if its audio was not found, name the folder with --audio"
                                : "give each recording a transcript with words in it"});
  }
  return corpus;
}

Subsets split(std::vector<Utterance> all, const Options& options) {
  const auto total = static_cast<double>(all.size());
  Subsets subsets{.names = {options.subset.empty() ? "train" : options.subset}};
  subsets.utterances.push_back(std::move(all));
  for (const auto& [name, percent] :
       {std::pair("valid", options.valid_percent), std::pair("test", options.test_percent)}) {
    if (percent == 0 || !options.subset.empty()) continue;
    subsets.names.emplace_back(name);
    subsets.utterances.push_back(hold_out(subsets.utterances.front(), total * percent / 100, name,
                                          RandomKey(options.seed).child(name)));
  }
  return subsets;
}

/// The model that was named, or the one that the folder keeps, or else a new one.
text::PieceModel choose_piece_model(const Options& options, const Subsets& subsets,
                                    Output& output) {
  const fs::path kept = options.out / kPieceModelName;
  if (!options.subset.empty() && fs::exists(kept)) {
    if (options.piece_model.empty() || read_file(options.piece_model) == read_file(kept)) {
      return text::PieceModel::read(kept);
    }
    throw UserError({.what = "the folder's subsets are spelled with another SentencePiece model",
                     .where = kept.string(),
                     .fix = "leave out --sentencepiece-model, or choose another --out"});
  }
  const std::string bytes = options.piece_model.empty()
                                ? train_piece_model(subsets.utterances.front(), options.vocab_size)
                                : read_file(options.piece_model);
  output.add(kPieceModelName, bytes);
  return {bytes, options.piece_model.string()};
}

/// Returns the dictionary's symbols, if they are fixed.
std::vector<std::string> spell_units(Subsets& subsets, const Options& options, Output& output) {
  std::optional<text::PieceModel> model;
  if (options.units == Units::kSentencePiece) model = choose_piece_model(options, subsets, output);
  const bool graphemes = options.units == Units::kGraphemes || options.units == Units::kMulti;
  const auto spell = [&](const std::string& words) {
    if (model) return model->split(words);
    if (options.units == Units::kPhones) return words;
    return spell_in_letters(graphemes ? text::decompose(words) : words);
  };
  for (std::vector<Utterance>& subset : subsets.utterances) {
    for (Utterance& one : subset) {
      one.symbols = spell(one.text);
      if (options.units == Units::kMulti) one.second_symbols = spell_in_letters(one.text);
    }
  }
  return model ? model->pieces() : std::vector<std::string>();
}

}  // namespace

void prepare_folder(const Options& options) {
  const auto units = static_cast<size_t>(options.units);
  const LabelKind& kind = kLabelKinds.at(units < kLabelKinds.size() ? units : 0);
  Output output(options.out, claimed_files(options), options.overwrite);
  Corpus corpus = gather(options);
  Subsets subsets = split(std::move(corpus.utterances), options);
  const std::vector<std::string> symbols = spell_units(subsets, options, output);

  const auto add_labels = [&](std::string_view prefix, Spelling spelling) {
    const std::string dictionary = fmt::format("{}dict.{}.txt", prefix, kind.extension);
    if (options.subset.empty() || !fs::exists(options.out / dictionary)) {
      output.add(dictionary, write_dictionary(subsets.utterances, spelling, symbols));
    } else {
      log::info("keeping the folder's {}", dictionary);
      notice_missing_symbols(options.out / dictionary, subsets.utterances.front(), spelling);
    }
    for (size_t i = 0; i < subsets.names.size(); ++i) {
      output.add_lines(fmt::format("{}{}.{}", prefix, subsets.names[i], kind.extension),
                       subsets.utterances[i], spelling);
    }
  };
  add_labels("", &Utterance::symbols);
  if (options.units == Units::kMulti) add_labels("add_", &Utterance::second_symbols);
  Summary summary;
  for (size_t i = 0; i < subsets.names.size(); ++i) {
    output.add_subset(subsets.names[i], subsets.utterances[i]);
    summary.add(subsets.names[i], subsets.utterances[i]);
  }
  if (!corpus.omissions.empty()) {
    output.add(omissions_name(options), list_omissions(corpus.omissions));
  }
  output.commit();

  if (const std::string changes = corpus.text_changes.summary(); !changes.empty()) {
    fmt::print("{}\n", changes);
  }
  if (!corpus.omissions.empty()) {
    fmt::print("left out {}, all listed in {}\n{}\n", corpus.omissions.size(),
               (options.out / omissions_name(options)).string(),
               list_omissions(corpus.omissions, kOmissionsShown));
  }
  fmt::print("{}\ntrain with: task.data={} task.labels={} criterion.post_process={}{}\n",
             summary.text(), options.out.string(), kind.extension, kind.post_process,
             std::ranges::count(subsets.names, "valid") > 0 ? " dataset.valid_subset=valid" : "");
}

}  // namespace fairtrain::prepare
