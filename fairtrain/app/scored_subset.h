#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/data/cuts/cut_list.h"
#include "fairtrain/data/manifest.h"

namespace fairtrain::app {

/// The utterances that fairtrain-eval scores: those of an audio manifest, or else lhotse's cuts.
struct ScoredSubset {
  std::optional<data::Manifest> manifest;
  std::unique_ptr<data::CutList> cuts;
  std::vector<std::string> names;
  std::vector<std::string> references;
  std::vector<std::string> speakers;  ///< Empty texts unless they were asked for.

  /// `labels` is the ending of the references' file, and may be empty. Throws UserError.
  static ScoredSubset read(const std::filesystem::path& folder, const std::string& subset,
                           const std::string& labels, bool with_speakers);
};

}  // namespace fairtrain::app
