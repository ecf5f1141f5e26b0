#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "fairtrain/text/alignment.h"
#include "fairtrain/text/error_rate.h"

namespace fairtrain::report {

/// Compares a subset's hypotheses with its references.
class Scorecard {
 public:
  /// Adds an utterance; call it in the manifest's order. `name` is the utterance's file. Texts are
  /// compared in Unicode's NFC.
  void add(std::string name, std::string hypothesis, std::string reference);

  /// The scores as one JSON object, with rates in percent.
  std::string json() const;
  std::string summary() const;

  /// The alignments of the `count` utterances with the most word errors.
  std::string worst(int64_t count) const;

  /// Writes SUBSET.hyp.trn and SUBSET.ref.trn, for sclite.
  void write_trn(const std::filesystem::path& folder, const std::string& subset) const;

 private:
  struct Utterance {
    std::string name;
    std::string hypothesis;
    std::string reference;
    text::ErrorCount words;
  };

  std::vector<Utterance> utterances_;
  text::ErrorCount words_;
  text::ErrorCount characters_;
  text::ErrorCount respaced_words_;
  text::Edits edits_;
};

}  // namespace fairtrain::report
