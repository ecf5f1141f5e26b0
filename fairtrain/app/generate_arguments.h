#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/value.h"
#include "fairtrain/data/tokenizer_files.h"
#include "fairtrain/inference/subset_translation.h"

namespace fairtrain::app {

/// The command line of fairtrain-generate, checked.
struct GenerateArguments {
  std::string data;
  std::string models;
  std::string input;  ///< Empty to decode a subset of `data`.
  std::string results_folder;
  std::string user_dir;
  bool force_cpu = false;
  at::ScalarType precision = at::kFloat;
  config::Value search;  ///< The keys of decode::BeamOptions that were given.
  data::TokenizerOptions bpe;
  bool undoes_moses = false;
  std::optional<int64_t> max_source_positions;

  tasks::SentencePairs::Settings pairs;      ///< Without the folder and the source's positions.
  inference::SubsetTranslation translation;  ///< Without the search and the tokenizers.

  std::optional<int64_t> buffer_size;
  bool json = false;
  std::optional<bool> begins_with_bos;  ///< Nothing to do as suits the model.

  /// The device, the precision and the folder of dictionaries.
  LoadRequest load_request() const;

  /// Nothing if it printed the help or the version. Throws UserError.
  static std::optional<GenerateArguments> parse(std::vector<std::string> argv);
};

}  // namespace fairtrain::app
