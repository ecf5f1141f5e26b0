#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/prepare/corpus.h"

namespace fairtrain::prepare {

/// The files that one run adds to a data folder.
class Output {
 public:
  /// `claimed` names every file that an earlier run of this kind may have left, since some of those
  /// beside the new ones would no longer match. Throws UserError if one exists, unless `overwrite`.
  Output(std::filesystem::path folder, std::vector<std::string> claimed, bool overwrite);

  void add(const std::string& name, std::string content) { files_[name] = std::move(content); }

  /// NAME.tsv and, if any speaker is known, NAME.spk.
  void add_subset(const std::string& name, std::span<const Utterance> utterances);

  /// A file with a line for each utterance.
  void add_lines(const std::string& name, std::span<const Utterance> utterances, Spelling line);

  /// Writes every file aside, removes the claimed ones, and then renames the new ones into place,
  /// manifests last. So wherever the process dies, no manifest lies beside another run's labels.
  void commit() const;

 private:
  std::filesystem::path folder_;
  std::vector<std::string> claimed_;
  std::map<std::string, std::string> files_;
};

}  // namespace fairtrain::prepare
