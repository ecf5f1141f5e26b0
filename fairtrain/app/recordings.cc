#include "fairtrain/app/recordings.h"

#include <algorithm>
#include <functional>
#include <map>

#include <fmt/ranges.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

/// The audio files at any depth, sorted, less hidden ones.
std::vector<fs::path> audio_files_in(const fs::path& folder) {
  std::vector<fs::path> files = files_under(folder);
  std::erase_if(files, std::not_fn(audio::has_audio_extension));
  if (files.empty()) {
    throw UserError({"the folder holds no audio files", folder.string(),
                     fmt::format("name the files themselves if they do not end in {}",
                                 fmt::join(audio::kExtensions, ", "))});
  }
  std::ranges::sort(files, {}, [](const fs::path& file) -> auto& { return file.native(); });
  return files;
}

}  // namespace

std::vector<Recording> find_recordings(const std::vector<std::string>& paths) {
  std::vector<Recording> recordings;
  for (const std::string& path : paths) {
    if (std::error_code ignored; !fs::is_directory(path, ignored)) {
      recordings.push_back({path, fs::path(path).filename()});
      continue;
    }
    for (const fs::path& file : audio_files_in(path)) {
      recordings.push_back({file, file.lexically_relative(path)});
    }
  }
  return recordings;
}

std::vector<fs::path> plan_outputs(const std::vector<Recording>& recordings, const fs::path& folder,
                                   const std::string& extension, bool overwrite) {
  std::vector<fs::path> outputs;
  std::map<fs::path, fs::path> sources;
  for (const Recording& recording : recordings) {
    const fs::path& output =
        outputs.emplace_back((folder / recording.name).replace_extension(extension));
    if (const auto [other, fresh] = sources.emplace(output, recording.file); !fresh) {
      throw UserError(
          {.what = fmt::format("two recordings would both be written to {}", output.string()),
           .where = fmt::format("{} and {}", other->second.string(), recording.file.string()),
           .fix = "rename one, or give each a command with an --out of its own"});
    }
    if (!overwrite && fs::exists(output)) {
      throw UserError({.what = "a file that would be written exists already",
                       .where = output.string(),
                       .fix = "choose another --out, or add --overwrite"});
    }
    make_folders(output.parent_path());
  }
  return outputs;
}

}  // namespace fairtrain::app
