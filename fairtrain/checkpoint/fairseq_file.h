#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fairtrain/checkpoint/node.h"

namespace fairtrain::checkpoint {

/// A model as fairseq stores it since late 2020, with no state of a run.
struct FairseqFile {
  using Symbols = std::vector<std::string>;

  Node config;
  Node::Dict weights;
  std::string criterion;              ///< The name of fairseq's class.
  Symbols target_symbols;             ///< May be empty, as may the next two.
  std::vector<Symbols> unit_symbols;  ///< HuBERT's dictionaries.
  std::string piece_model;            ///< The bytes of AV-HuBERT's tokenizer.

  /// Writes the checkpoint atomically. Throws RunError.
  void write(const std::filesystem::path& file) const;
};

}  // namespace fairtrain::checkpoint
