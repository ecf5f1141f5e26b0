#include "fairtrain/report/scorecard.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "fairtrain/base/files.h"
#include "fairtrain/config/value.h"
#include "fairtrain/text/normalize.h"

namespace fairtrain::report {

void Scorecard::add(std::string name, std::string hypothesis, std::string reference) {
  hypothesis = text::compose(hypothesis);
  reference = text::compose(reference);
  respaced_words_ += text::word_errors(text::respace(hypothesis, reference), reference);
  const text::ErrorCount words = text::word_errors(hypothesis, reference);
  words_ += words;
  characters_ += text::character_errors(hypothesis, reference);
  edits_.count(text::align_words(hypothesis, reference));
  utterances_.push_back({std::move(name), std::move(hypothesis), std::move(reference), words});
}

std::string Scorecard::json() const {
  using config::Value;
  return to_json(Value(Value::Map{{"wer", Value(words_.percent())},
                                  {"cer", Value(characters_.percent())},
                                  {"swer", Value(respaced_words_.percent())},
                                  {"utterances", Value(std::ssize(utterances_))},
                                  {"words", Value(words_.total)},
                                  {"substitutions", Value(edits_.substitutions)},
                                  {"insertions", Value(edits_.insertions)},
                                  {"deletions", Value(edits_.deletions)}}));
}

std::string Scorecard::summary() const {
  return fmt::format(
      "WER {:.2f}% ({} errors in {} words), CER {:.2f}%, {} utterances\n"
      "substitutions {}, insertions {}, deletions {}; sWER {:.2f}%",
      words_.percent(), words_.errors, words_.total, characters_.percent(), utterances_.size(),
      edits_.substitutions, edits_.insertions, edits_.deletions, respaced_words_.percent());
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
    text +=
        fmt::format("{}: errors {}, words {}\n{}\n", one.name, one.words.errors, one.words.total,
                    text::show_alignment(text::align_words(one.hypothesis, one.reference)));
  }
  return text;
}

void Scorecard::write_trn(const std::filesystem::path& folder, const std::string& subset) const {
  const std::string name = std::filesystem::path(subset).filename();
  // sclite takes what precedes the id's first dash or underscore for the speaker.
  std::string speaker = name;
  std::erase_if(speaker, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  std::string hypotheses, references;
  for (size_t i = 0; i < utterances_.size(); ++i) {
    const std::string id = fmt::format(" ({}-{})\n", speaker.empty() ? "all" : speaker, i + 1);
    hypotheses += utterances_[i].hypothesis + id;
    references += utterances_[i].reference + id;
  }
  write_file(folder / (name + ".hyp.trn"), hypotheses);
  write_file(folder / (name + ".ref.trn"), references);
}

}  // namespace fairtrain::report
