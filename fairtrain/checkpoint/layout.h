#pragma once

#include <filesystem>

namespace fairtrain::checkpoint {

enum class Layout {
  kZip,     ///< torch.save since PyTorch 1.6
  kLegacy,  ///< torch.save before that: five pickles, then the storages
  kSafetensors,
};

/// Detects the layout from the file's first bytes. For anything else, throws a UserError that says
/// what it is.
Layout detect_layout(const std::filesystem::path& file);

}  // namespace fairtrain::checkpoint
