#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/hydra/compose.h"
#include "fairtrain/config/value.h"

namespace fairtrain::config {

struct ConfigFile {
  /// The document less its defaults list: a map, or a list.
  Value content;
  Value::List defaults;
  /// From the `# @package` header.
  std::optional<std::string> package;
};

/// The folders that hold configs. Configs and groups are named by their path in one, with slashes
/// and with no ".yaml". Hydra's own groups, such as `hydra/launcher`, always exist.
class SearchPath {
 public:
  /// Throws UserError unless `folder` is a directory.
  SearchPath(const std::filesystem::path& folder, Dialect dialect);

  /// Adds a folder to search after the others.
  void add(const std::filesystem::path& folder) { folders_.push_back(folder); }

  const std::filesystem::path& first() const { return folders_.front(); }
  Dialect dialect() const { return dialect_; }

  /// Reads a file, once. Null if there is none. Throws UserError for a malformed one.
  const ConfigFile* load(const std::string& name);

  bool has_group(const std::string& group) const;

  /// The configs in a group, sorted.
  std::vector<std::string> options(const std::string& group) const;

 private:
  std::optional<ConfigFile> built_in(const std::string& name) const;

  std::vector<std::filesystem::path> folders_;
  Dialect dialect_;
  std::map<std::string, ConfigFile> files_;
};

}  // namespace fairtrain::config
