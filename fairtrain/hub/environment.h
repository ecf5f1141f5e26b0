#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace fairtrain::hub {

/// What huggingface_hub's environment variables say.
struct Environment {
  std::string endpoint;  ///< The hub's URL, without a final slash. It may hold a password.
  std::filesystem::path cache;
  std::string token;  ///< Empty if there is none. Never to be shown.
  bool offline;
  int64_t stall_seconds;

  /// Throws UserError.
  static Environment read();
};

}  // namespace fairtrain::hub
