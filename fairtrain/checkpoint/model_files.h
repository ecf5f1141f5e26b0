#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/checkpoint/low_rank.h"
#include "fairtrain/checkpoint/node.h"

namespace fairtrain::checkpoint {

/// A stored model of any family: a checkpoint, or a folder that transformers saved.
struct ModelFiles {
  std::string source;          ///< As the user named it, for messages.
  std::filesystem::path path;  ///< The checkpoint or the folder, on this machine.
  bool is_folder = false;
  Node content;  ///< What a checkpoint holds; none for a folder.
  /// A checkpoint's `model._name` or `arch`, or a folder's `model_type`.
  std::optional<std::string> type;
  LowRankFactors low_rank;  ///< LoRA's factors, already merged into `content`.
  std::string language;     ///< The LANGUAGE of a source like MODEL:LANGUAGE; else empty.

  /// Given a download that has only its config.json so far, returns the files to fetch beside the
  /// weights.
  using ChooseFiles = std::function<std::vector<std::string>(const ModelFiles&)>;

  /// `source` is a checkpoint, a folder or hf://ORG/NAME, and may end in :LANGUAGE. A run's folder
  /// stands for its best checkpoint. Throws UserError, or RunError if a download fails.
  static ModelFiles open(const std::string& source, const ChooseFiles& choose);

  /// Wraps a checkpoint that was already read from `file`.
  static ModelFiles of_checkpoint(Node content, const std::filesystem::path& file);

  /// Throws the UserError for a model that is not among the `supported` families.
  [[noreturn]] void refuse_type(std::string_view supported) const;
};

}  // namespace fairtrain::checkpoint
