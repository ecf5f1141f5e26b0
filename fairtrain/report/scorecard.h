#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/value.h"
#include "fairtrain/text/alignment.h"
#include "fairtrain/text/error_rate.h"
#include "fairtrain/text/normalize.h"

namespace fairtrain::report {

/// Compares a subset's hypotheses with its references.
class Scorecard {
 public:
  /// With `rules`, both sides are normalised by them. Otherwise they are compared in Unicode's NFC.
  explicit Scorecard(std::optional<text::Normalization> rules = {}) : rules_(std::move(rules)) {}

  /// Adds an utterance; call it in the manifest's order. `name` is the utterance's file. Results
  /// are also given by speaker if `speaker` is not empty.
  void add(std::string name, std::string_view hypothesis, std::string_view reference,
           std::string speaker = "");

  /// The scores as one JSON object, with rates in percent, and after them the fields `more`.
  std::string json(const config::Value::Map& more = {}) const;
  /// The word error rate, in percent.
  double word_errors() const { return totals_.words.percent(); }
  /// The percentage of utterances without an error.
  double accuracy() const;

  /// The speakers' table, if there are any, and the totals.
  std::string summary() const;

  /// The alignments of the `count` utterances with the most word errors.
  std::string worst(int64_t count) const;

  /// Writes SUBSET.hyp.trn and SUBSET.ref.trn, for sclite.
  void write_trn(const std::filesystem::path& folder, const std::string& subset) const;

  /// The sums over some utterances.
  struct Totals {
    int64_t utterances = 0;
    text::ErrorCount words;
    text::ErrorCount characters;
    text::ErrorCount respaced_words;
    text::Edits edits;
  };

 private:
  struct Utterance {
    std::string name;
    std::string speaker;
    std::string hypothesis;
    std::string reference;
    text::ErrorCount words;
  };

  std::string comparable(std::string_view words) const;

  std::optional<text::Normalization> rules_;
  std::vector<Utterance> utterances_;
  Totals totals_;
  std::map<std::string, Totals> speakers_;
  int64_t korean_references_ = 0;
};

}  // namespace fairtrain::report
