/// The audio files that a command line names, and where their results go. Everything here throws
/// UserError.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fairtrain::app {

struct Recording {
  std::filesystem::path file;
  std::filesystem::path
      name;  ///< Its path within the folder that was given, or else its file name.
};

/// A folder stands for the audio files in it.
std::vector<Recording> find_recordings(const std::vector<std::string>& paths);

/// Each recording's file under `folder`, whose parent folders are made.
std::vector<std::filesystem::path> plan_outputs(const std::vector<Recording>& recordings,
                                                const std::filesystem::path& folder,
                                                const std::string& extension, bool overwrite);

}  // namespace fairtrain::app
