#pragma once

#include <optional>
#include <string>

#include "fairtrain/config/hydra/compose.h"
#include "fairtrain/config/value.h"

namespace fairtrain::config {

/// One line of a defaults list: `GROUP: OPTION`, or the path of a config.
struct DefaultsEntry {
  /// Reads an item of the list. Throws UserError.
  static DefaultsEntry parse(const Value& item, Dialect dialect);

  /// The entry for a config named by its path, which no override can replace.
  static DefaultsEntry for_path(const std::string& path, const std::string& origin);

  /// The config group as written: relative to `parent_group`, unless it starts with a slash.
  std::string group;
  /// A name, a list of names, or null.
  Value option;
  /// What follows an `@`.
  std::optional<std::string> package;
  std::string origin;
  bool is_choice = false;
  bool is_optional = false;
  bool is_override = false;

  /// The group and the package of the file whose defaults list has this entry.
  std::string parent_group;
  std::string parent_package;

  bool is_self() const;

  /// The group's path from the top of the search path.
  std::string group_path() const;
  std::string config_path() const;

  /// Where the content goes, given the `# @package` header of its file.
  std::string final_package(const std::optional<std::string>& header) const;

  /// What an override calls this entry: its group, with `@package` if that is not the usual one.
  std::string override_key() const;
};

}  // namespace fairtrain::config
