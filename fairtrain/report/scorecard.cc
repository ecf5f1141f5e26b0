#include "fairtrain/report/scorecard.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/config/value.h"

namespace fairtrain::report {
namespace {

config::Value::Map fields_of(const Scorecard::Totals& totals) {
  using config::Value;
  return {{"wer", Value(totals.words.percent())},
          {"cer", Value(totals.characters.percent())},
          {"swer", Value(totals.respaced_words.percent())},
          {"utterances", Value(totals.utterances)},
          {"words", Value(totals.words.total)},
          {"substitutions", Value(totals.edits.substitutions)},
          {"insertions", Value(totals.edits.insertions)},
          {"deletions", Value(totals.edits.deletions)}};
}

/// The speaker comes last, since names have any width.
std::string speaker_table(const std::map<std::string, Scorecard::Totals>& speakers) {
  if (speakers.empty()) return "";
  std::string rows = "     WER      CER  utterances     words  speaker\n";
  for (const auto& [speaker, totals] : speakers) {
    rows += fmt::format("{:>7.2f}% {:>7.2f}% {:>11} {:>9}  {}\n", totals.words.percent(),
                        totals.characters.percent(), totals.utterances, totals.words.total,
                        printable(speaker));
  }
  return rows + '\n';
}

/// sclite takes what precedes an id's first dash or underscore for the speaker.
std::string sclite_speaker(std::string name) {
  std::erase_if(name, [](unsigned char byte) { return byte < 0x80 && std::isalnum(byte) == 0; });
  return name.empty() ? "all" : name;
}

}  // namespace

std::string Scorecard::comparable(std::string_view words) const {
  if (rules_ && text::is_utf8(words)) return text::normalize(words, *rules_).words;
  return text::single_spaced(text::compose(words));
}

void Scorecard::add(std::string name, std::string_view hypothesis, std::string_view reference,
                    std::string speaker) {
  Utterance one{std::move(name), std::move(speaker), comparable(hypothesis), comparable(reference)};
  one.words = text::word_errors(one.hypothesis, one.reference);
  const auto characters = text::character_errors(one.hypothesis, one.reference);
  const auto respaced =
      text::word_errors(text::respace(one.hypothesis, one.reference), one.reference);
  const auto alignment = text::align_words(one.hypothesis, one.reference);
  const auto add_to = [&](Totals& totals) {
    ++totals.utterances;
    totals.words += one.words;
    totals.characters += characters;
    totals.respaced_words += respaced;
    totals.edits.count(alignment);
  };
  add_to(totals_);
  if (!one.speaker.empty()) add_to(speakers_[one.speaker]);
  if (text::has_hangul(one.reference)) ++korean_references_;
  utterances_.push_back(std::move(one));
}

double Scorecard::accuracy() const {
  const auto right = std::ranges::count_if(
      utterances_, [](const Utterance& one) { return one.words.errors == 0; });
  return 100.0 * static_cast<double>(right) /
         static_cast<double>(std::max<size_t>(utterances_.size(), 1));
}

std::string Scorecard::json(const config::Value::Map& more) const {
  using config::Value;
  Value::Map fields = fields_of(totals_), speakers;
  for (const auto& [speaker, totals] : speakers_) {
    speakers.emplace_back(speaker, Value(fields_of(totals)));
  }
  if (!speakers.empty()) fields.emplace_back("speakers", Value(std::move(speakers)));
  fields.insert(fields.end(), more.begin(), more.end());
  return printable_json(to_json(Value(std::move(fields))));
}

std::string Scorecard::summary() const {
  const auto& [utterances, words, characters, respaced_words, edits] = totals_;
  const bool korean = korean_references_ > 0 && 2 * korean_references_ >= utterances;
  return fmt::format(
      "{}WER {:.2f}% ({} errors in {} words), CER {:.2f}%, {} utterances\n"
      "substitutions {}, insertions {}, deletions {}{}",
      speaker_table(speakers_), words.percent(), words.errors, words.total, characters.percent(),
      utterances, edits.substitutions, edits.insertions, edits.deletions,
      korean ? fmt::format("; sWER {:.2f}%", respaced_words.percent()) : "");
}

std::string Scorecard::worst(int64_t count) const {
  // Utterances with equal error counts keep their order.
  std::vector<std::pair<int64_t, size_t>> ranked;
  for (size_t i = 0; i < utterances_.size(); ++i) {
    if (utterances_[i].words.errors > 0) ranked.emplace_back(-utterances_[i].words.errors, i);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(count, std::ssize(ranked)));
  std::string text;
  for (const auto& rank : ranked) {
    const Utterance& one = utterances_[rank.second];
    text += fmt::format("{}: errors {}, words {}\n{}\n", printable(one.name), one.words.errors,
                        one.words.total,
                        text::show_alignment(text::align_words(one.hypothesis, one.reference)));
  }
  return text;
}

void Scorecard::write_trn(const std::filesystem::path& folder, const std::string& subset) const {
  const std::string name = std::filesystem::path(subset).filename();
  std::string hypotheses, references;
  for (size_t i = 0; i < utterances_.size(); ++i) {
    const std::string& speaker = utterances_[i].speaker;
    const std::string id =
        fmt::format(" ({}-{})\n", sclite_speaker(speaker.empty() ? name : speaker), i + 1);
    hypotheses += utterances_[i].hypothesis + id;
    references += utterances_[i].reference + id;
  }
  write_file(folder / (name + ".hyp.trn"), hypotheses);
  write_file(folder / (name + ".ref.trn"), references);
}

}  // namespace fairtrain::report
