#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "fairtrain/prepare/sources/source.h"

/// From the names in a source to files.
namespace fairtrain::prepare {

/// The recordings at any depth below a folder, by name. The folder is listed on first use.
class AudioIndex {
 public:
  explicit AudioIndex(std::filesystem::path root) : root_(std::move(root)) {}

  /// Notes that a folder has transcripts. Those in folders beside it then take none of its audio.
  void reserve(const std::filesystem::path& folder) { reserved_.insert(folder); }

  /// The recordings whose paths end in `name`, which may lack its extension. `home` is the folder
  /// of the transcripts that name it.
  std::vector<std::filesystem::path> find(const std::filesystem::path& name,
                                          const std::filesystem::path& home);

 private:
  bool is_open_to(const std::filesystem::path& file, const std::filesystem::path& home) const;

  std::filesystem::path root_;
  std::set<std::filesystem::path> reserved_;
  /// Each file is here twice: by its stem, and by its folder's name and its stem.
  std::optional<std::unordered_multimap<std::string, std::string>> by_stem_;
};

/// A source that is a folder, or else the folder in which it lies.
std::filesystem::path home_of(const std::filesystem::path& source);

/// The file that `name` stands for, if it lies directly in --audio; or without that flag beside the
/// source, in `clips`, `wavs` or `audio` there, or in the working directory. `name` may lack its
/// extension.
std::optional<std::filesystem::path> find_directly(const std::filesystem::path& name,
                                                   const SourceOptions& options);

/// Replaces each name by its file. What find_directly() misses is looked for in the subfolders of
/// --audio; without that flag in those of the source's folder, but only if it finds no name at all.
/// A name that fits several files is omitted, and one that fits none gets the likeliest place.
void locate_recordings(Corpus& corpus, const SourceOptions& options);

}  // namespace fairtrain::prepare
