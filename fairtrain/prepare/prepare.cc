#include "fairtrain/prepare/prepare.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <tuple>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/prepare/clips.h"
#include "fairtrain/prepare/labels.h"
#include "fairtrain/prepare/output.h"
#include "fairtrain/prepare/piece_training.h"
#include "fairtrain/prepare/recordings.h"
#include "fairtrain/prepare/sources/listings.h"
#include "fairtrain/prepare/sources/split_names.h"
#include "fairtrain/prepare/split.h"
#include "fairtrain/prepare/summary.h"
#include "fairtrain/text/pieces.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;
using Units = Options::Units;

constexpr size_t kOmissionsShown = 10;

/// How training is told about a kind of unit.
struct LabelKind {
  const char* extension;
  const char* post_process;
};

/// Indexed by Units. The Korean units, which come after these, are stored as letters.
constexpr auto kLabelKinds =
    std::to_array<LabelKind>({{"ltr", "letter"}, {"phn", "none"}, {"spm", "sentencepiece"}});

using Subsets = std::vector<Subset>;

/// What follows "train" in the names of each source's subsets.
std::vector<std::string> source_suffixes(const Options& options) {
  if (!options.per_source) return {""};
  std::vector<std::string> suffixes;
  for (const fs::path& source : options.sources) {
    std::string name = fs::weakly_canonical(fs::absolute(source)).filename();
    name = '_' + name.substr(0, name.find('.', 1));
    std::ranges::replace_if(
        name, [](char letter) { return std::strchr(" ,:=[]'\"", letter) != nullptr; }, '_');
    std::string unique = name;
    for (int copy = 2; std::ranges::count(suffixes, unique) > 0; ++copy) {
      unique = fmt::format("{}{}", name, copy);
    }
    suffixes.push_back(unique);
  }
  return suffixes;
}

std::string omissions_name(const Options& options) {
  return options.subset.empty() ? "left_out.txt" : fmt::format("left_out.{}.txt", options.subset);
}

std::vector<std::string> claimed_files(const Options& options) {
  std::vector<std::string> subsets = {options.subset}, files = {omissions_name(options)};
  if (options.subset.empty()) {
    subsets.clear();
    for (const std::string& suffix : source_suffixes(options)) {
      for (const char* split : {"train", "valid", "test"}) subsets.push_back(split + suffix);
    }
    files.insert(files.end(), {kPieceModelName, "add_dict.ltr.txt"});
    if (options.reading.video) files.emplace_back("dict.wrd.txt");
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
    for (const fs::path& source : options.sources) {
      std::error_code absent;
      const bool is_its_table = name.ends_with(".tsv") && is_file(options.out / name) &&
                                fs::equivalent(source, options.out, absent) &&
                                !is_file(fs::path(options.out / name).replace_extension(".wrd")) &&
                                options.reading.transcribed;
      if (!is_its_table && !fs::equivalent(source, options.out / name, absent)) continue;
      throw UserError({.what = "the output would replace the source",
                       .where = (options.out / name).string(),
                       .fix = "choose another folder for --out"});
    }
  }
  return files;
}

/// Omits what a manifest cannot list, and repeats, which could land on both sides of the split.
void omit_unlistable(Corpus& corpus) {
  std::map<std::tuple<std::string, double, std::optional<int64_t>>, std::string> first_seen;
  std::vector<std::optional<Omission>> verdicts(corpus.utterances.size());
  // The copy that stays is that of the test set, or else of validation.
  std::vector<size_t> order(verdicts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return corpus.utterances[i].split; });
  for (const size_t i : order) {
    const Utterance& utterance = corpus.utterances[i];
    const std::string file = utterance.audio.lexically_normal();
    const double start = utterance.segment ? utterance.segment->start_seconds : 0;
    const auto [first, is_new] =
        first_seen.emplace(std::tuple(file, start, utterance.channel), utterance.where);
    std::optional<Omission>& verdict = verdicts[i];
    if (!is_new) verdict = {"audio that is listed twice", utterance.where, "see " + first->second};
    if (file.find_first_of("\t\r\n") != std::string::npos) {
      verdict = {"a tab or a line break in the path", utterance.where, ""};
    }
  }
  corpus.omit(std::move(verdicts));
}

Corpus read_sources(const Options& options) {
  Corpus corpus;
  for (size_t i = 0; i < options.sources.size(); ++i) {
    SourceOptions reading = options.reading;
    reading.source = options.sources[i];
    reading.wants_phones = options.units == Units::kPhones && options.lexicon.empty();
    reading.unpacked_folder = options.out / "audio";
    Corpus one = read_source(reading);
    log::info("read {} {} from {}, as {}", one.utterances.size(),
              reading.transcribed ? "transcripts" : "recordings", reading.source.string(),
              one.layout);
    Split named = Split::kNone;
    if (options.sources.size() > 1 && !is_subtitle_file(reading.source) &&
        !audio::has_audio_extension(reading.source)) {
      const fs::path name = fs::weakly_canonical(reading.source).filename();
      named = is_file(reading.source) ? split_named_in(name) : split_of_folders(name);
    }
    if (options.per_source && (named == Split::kValid || named == Split::kTest)) {
      throw UserError({.what = "--per-source would make a training set of this source",
                       .where = reading.source.string(),
                       .fix = "name each corpus's whole folder, with all its splits"});
    }
    for (Utterance& utterance : one.utterances) {
      utterance.source = i;
      if (utterance.split == Split::kNone) utterance.split = named;
    }
    corpus.append(std::move(one));
  }
  return corpus;
}

void prepare_transcripts(Corpus& corpus, const Options& options) {
  if (options.kspon) remove_kspon_marks(corpus, *options.kspon);
  if (options.units == Units::kPhones && options.lexicon.empty()) {
    normalize_phone_transcripts(corpus, options.normalization.form);
  } else {
    normalize_transcripts(corpus, options.normalization, options.skip_numerals);
  }
  if (!options.lexicon.empty()) spell_in_phones(corpus, options.lexicon, options.normalization);
}

Corpus gather(const Options& options) {
  Corpus corpus = read_sources(options);
  if (options.reading.transcribed) {
    prepare_transcripts(corpus, options);
  } else if (!options.reading.video) {
    cut_recordings(corpus, options.max_seconds);
  }
  if (options.reading.video) find_clip_files(corpus);
  omit_unlistable(corpus);
  const bool has_transcripts = !corpus.utterances.empty();
  Progress progress("decoding", std::ssize(corpus.utterances));
  if (options.reading.video) {
    decode_clips(corpus, progress, options.frame_rate);
  } else {
    decode_recordings(corpus, progress, {options.out / "audio", options.sample_rate});
  }
  for (size_t i = 0; i < options.sources.size(); ++i) {
    if (std::ranges::binary_search(corpus.utterances, i, {}, &Utterance::source)) continue;
    if (!corpus.utterances.empty() && !options.per_source) {
      log::notice("{} has no usable utterance", options.sources[i].string());
      continue;
    }
    fmt::print(stderr, "{}", list_omissions(corpus.omissions, kOmissionsShown));
    throw UserError(
        {.what = "the source has no usable utterance",
         .where = options.sources[i].string(),
         .fix = has_transcripts && options.reading.video
                    ? "mend what is listed above; if the videos were not found, name their folder "
                      "with --audio"
                : has_transcripts ? "if its audio was not found, name the folder with --audio"
                : corpus.omissions.empty() ? "give each recording a transcript with words in it"
                                           : "mend what is listed above; each recording needs a "
                                             "transcript with words in it"});
  }
  return corpus;
}

Subsets make_subsets(std::vector<Utterance> all, const Options& options) {
  Subsets subsets;
  if (!options.subset.empty()) {
    if (std::ranges::adjacent_find(all, std::not_equal_to(), &Utterance::split) != all.end()) {
      log::notice("--subset puts all of the source's splits into '{}'", options.subset);
    }
    subsets.push_back({options.subset, std::move(all)});
    return subsets;
  }
  const std::vector<std::string> suffixes = source_suffixes(options);
  std::vector<std::vector<Utterance>> groups(suffixes.size());
  for (Utterance& one : all) groups[options.per_source ? one.source : 0].push_back(std::move(one));
  for (size_t i = 0; i < groups.size(); ++i) {
    for (Subset& subset : split_corpus(std::move(groups[i]), options.split)) {
      subsets.push_back({subset.name + suffixes[i], std::move(subset.utterances)});
    }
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
                                ? train_piece_model(subsets, options.vocab_size, options.bpe)
                                : read_file(options.piece_model);
  output.add(kPieceModelName, bytes);
  return {bytes, options.piece_model.string()};
}

/// Fills in each utterance's symbols. Returns the SentencePiece model's pieces, if there is one.
std::vector<std::string> spell_units(Subsets& subsets, const Options& options, Output& output) {
  std::optional<text::PieceModel> model;
  if (options.units == Units::kSentencePiece) model = choose_piece_model(options, subsets, output);
  const bool graphemes = options.units == Units::kGraphemes || options.units == Units::kMulti;
  const auto spell = [&](const std::string& words) {
    if (model) return model->split(words);
    if (options.units == Units::kPhones) return words;
    return spell_in_letters(graphemes ? text::decompose(words) : words);
  };
  for (Subset& subset : subsets) {
    for (Utterance& one : subset.utterances) {
      one.symbols = spell(one.text);
      if (options.units == Units::kMulti) one.second_symbols = spell_in_letters(one.text);
    }
  }
  return model ? model->pieces() : std::vector<std::string>();
}

/// Adds the label files and dictionaries. Returns the overrides that choose them.
std::string add_labels(Subsets& subsets, const Options& options, Output& output) {
  const auto units = static_cast<size_t>(options.units);
  // AV-HuBERT's decoder cuts the words into pieces itself, and their dictionary is named after
  // them.
  const bool for_decoder = options.reading.video && options.units == Units::kSentencePiece;
  const LabelKind kind =
      for_decoder ? LabelKind{"wrd"} : kLabelKinds.at(units < kLabelKinds.size() ? units : 0);
  const std::vector<std::string> symbols = spell_units(subsets, options, output);
  const auto add_alphabet = [&](std::string_view prefix, Spelling spelling) {
    const std::string dictionary = fmt::format("{}dict.{}.txt", prefix, kind.extension);
    if (options.subset.empty() || !fs::exists(options.out / dictionary)) {
      output.add(dictionary, write_dictionary(subsets, spelling, symbols));
    } else {
      log::info("keeping the folder's {}", dictionary);
      notice_missing_symbols(options.out / dictionary, subsets.front().utterances, spelling);
    }
    for (const auto& [name, utterances] : subsets) {
      output.add_lines(fmt::format("{}{}.{}", prefix, name, kind.extension), utterances, spelling);
    }
  };
  add_alphabet("", &Utterance::symbols);
  if (options.units == Units::kMulti) add_alphabet("add_", &Utterance::second_symbols);
  for (const auto& [name, utterances] : subsets) {
    output.add_lines(name + ".wrd", utterances, &Utterance::text);
  }
  if (for_decoder)
    return fmt::format(" task.tokenizer_bpe_model={}", (options.out / kPieceModelName).string());
  const std::string labels = options.reading.video
                                 ? fmt::format("'task.labels=[{}]'", kind.extension)
                                 : fmt::format("task.labels={}", kind.extension);
  return fmt::format(" {} criterion.post_process={}", labels, kind.post_process);
}

/// The overrides that choose the subsets.
std::string subset_overrides(const Subsets& subsets, const Options& options) {
  if (!options.per_source) {
    if (is_file(options.out / "valid.tsv")) return " dataset.valid_subset=valid";
    return subsets.front().name == "train" ? " dataset.disable_validation=true" : "";
  }
  std::string overrides;
  for (const std::string_view split : {"train", "valid"}) {
    std::vector<std::string> names;
    for (const Subset& subset : subsets) {
      if (subset.name.starts_with(split)) names.push_back(subset.name);
    }
    // Every source has a training subset, so only validation can lack names.
    overrides += names.empty()
                     ? " dataset.disable_validation=true"
                     : fmt::format(" 'dataset.{}_subset=[{}]'", split, fmt::join(names, ","));
  }
  return overrides;
}

}  // namespace

void prepare_folder(const Options& options) {
  Output output(options.out, claimed_files(options), options.overwrite);
  Corpus corpus = gather(options);
  Subsets subsets = make_subsets(std::move(corpus.utterances), options);
  const std::string labels =
      options.reading.transcribed ? add_labels(subsets, options, output) : "";
  Summary summary;
  for (const auto& [name, utterances] : subsets) {
    output.add_subset(name, utterances);
    summary.add(name, utterances);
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
  fmt::print("{}\ntrain with: task.data={}{}{}\n", summary.text(), options.out.string(), labels,
             subset_overrides(subsets, options));
}

}  // namespace fairtrain::prepare
