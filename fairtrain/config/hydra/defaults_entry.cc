#include "fairtrain/config/hydra/defaults_entry.h"

#include <algorithm>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/hydra/scanner.h"

namespace fairtrain::config {
namespace {

constexpr std::string_view kGlobal = "_global_";

std::string join_folders(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + '/' + inner;
}

std::string usual_package(std::string_view group) {
  return replace_all(group.substr(group.starts_with('/') ? 1 : 0), "/", ".");
}

[[noreturn]] void refuse(const Value& item) {
  throw UserError({
      .what = fmt::format("cannot read the defaults entry {}", excerpt(to_json(item))),
      .where = item.origin(),
      .fix = "write '- PATH', '- GROUP: NAME' or '- GROUP: [NAME, NAME]'; quote a numeric name",
  });
}

bool is_name(const Value& value) { return value.get<std::string>() != nullptr; }

}  // namespace

DefaultsEntry DefaultsEntry::parse(const Value& item, Dialect dialect) {
  if (const auto* text = item.get<std::string>()) {
    Scanner scanner(*text);
    DefaultsEntry entry = for_path(std::string(scanner.take_until("@")), item.origin());
    if (scanner.accept("@")) entry.package = scanner.rest();
    if (item.is_missing() || (entry.is_self() && entry.package)) refuse(item);
    return entry;
  }

  // fairseq runs Hydra at a level that still takes two spellings of Hydra 1.0: a separate
  // `optional: true`, and a choice for one of Hydra's groups with no `override`.
  const bool legacy = dialect == Dialect::kFairtrain;
  DefaultsEntry entry{.origin = item.origin(), .is_choice = true};
  Value fields = item;
  const auto* map = fields.get<Value::Map>();
  if (legacy && map != nullptr && map->size() > 1 && fields.child("optional") != nullptr) {
    entry.is_optional = *fields.child("optional") == Value(true);
    fields.erase("optional");
  }
  if (map == nullptr || map->size() != 1) refuse(item);

  Scanner scanner(map->front().first);
  while (scanner.at("optional ") || scanner.at("override ")) {
    (scanner.take_until(" ") == "optional" ? entry.is_optional : entry.is_override) = true;
    scanner.take_while(" ");
  }
  entry.group = scanner.take_until("@");
  if (scanner.accept("@")) entry.package = scanner.rest();
  if (legacy && entry.group.starts_with("hydra/")) entry.is_override = true;
  entry.option = map->front().second;
  const auto* names = entry.option.get<Value::List>();
  const bool valid = names != nullptr ? std::all_of(names->begin(), names->end(), is_name)
                                      : entry.option.is_null() || is_name(entry.option);
  if (!valid || entry.group.empty()) refuse(item);
  return entry;
}

DefaultsEntry DefaultsEntry::for_path(const std::string& path, const std::string& origin) {
  // A slash inside an interpolation separates nothing until that is resolved.
  const size_t slash = path.rfind('/', path.find("${"));
  return {
      .group = slash == std::string::npos ? "" : path.substr(0, std::max<size_t>(slash, 1)),
      .option = Value(path.substr(slash + 1), origin),
      .origin = origin,
  };
}

bool DefaultsEntry::is_self() const {
  return !is_choice && group.empty() && to_text(option) == "_self_";
}

std::string DefaultsEntry::group_path() const {
  return group.starts_with('/') ? group.substr(1) : join_folders(parent_group, group);
}

std::string DefaultsEntry::config_path() const {
  return join_folders(group_path(), to_text(option));
}

std::string DefaultsEntry::final_package(const std::optional<std::string>& header) const {
  // A header is absolute. An entry's own package is relative to its parent's, and wins.
  std::string chosen = usual_package(group);
  if (package) {
    const bool absolute = package->find("_group_") != std::string::npos;
    chosen = *package == "_here_" ? "" : join_path(absolute ? kGlobal : "", *package);
  } else if (header && *header != "_group_") {
    chosen = join_path(kGlobal, *header);
  }
  if (is_name(option)) chosen = replace_all(chosen, "_name_", to_text(option));
  chosen = replace_all(chosen, "_group_", usual_package(group_path()));

  std::string result = parent_package;
  for (const std::string& key : split_path(chosen)) {
    result = key == kGlobal ? "" : join_path(result, key);
  }
  return result;
}

std::string DefaultsEntry::override_key() const {
  const std::string place = final_package(std::nullopt);
  if (place == usual_package(group_path())) return group_path();
  return fmt::format("{}@{}", group_path(), place.empty() ? kGlobal : place);
}

}  // namespace fairtrain::config
