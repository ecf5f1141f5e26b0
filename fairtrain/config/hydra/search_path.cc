#include "fairtrain/config/hydra/search_path.h"

#include <algorithm>
#include <set>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/fairseq/options.h"
#include "fairtrain/config/hydra/hydra_node.h"
#include "fairtrain/config/hydra/interpolation.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/limits.h"

namespace fairtrain::config {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// The header is the `# @KEY VALUE` lines that come before anything else, other comments included.
std::optional<std::string> package_header(std::string_view text, const std::string& source) {
  std::optional<std::string> package;
  Scanner lines(text);
  lines.accept("\xEF\xBB\xBF");
  while (true) {
    lines.take_while(" \t\r\n");
    Scanner line(lines.take_until("\r\n"));
    if (!line.accept_spaced("#") || !line.accept("@")) return package;
    const std::string_view key = line.take_until(kBlanks);
    const std::string_view value = trim(line.rest());
    if (value.empty() || value.find_first_of(kBlanks) != std::string_view::npos) {
      throw UserError({
          .what = fmt::format("the header '@{}' takes exactly one word", excerpt(key)),
          .where = source,
          .fix = "write it like '# @package _global_'",
      });
    }
    if (key == "package") package = value;
  }
}

ConfigFile read_config(const fs::path& path) {
  const std::string source = path.lexically_normal().string();
  if (fs::file_size(path) > kMaxBytes) {
    throw UserError({
        .what = fmt::format("a config file is past the limit of {} MB", kMaxMegabytes),
        .where = source,
        .fix = "keep data in files of its own, and name them in the config",
    });
  }
  const std::string text = read_file(path);
  ConfigFile file{.content = parse_yaml(text, source), .package = package_header(text, source)};
  if (file.content.is_null()) file.content = Value(Value::Map(), source);
  if (!file.content.is_container()) {
    throw UserError({"a config file holds a lone value", source, "write 'KEY: VALUE' lines"});
  }
  if (const Value* defaults = file.content.find("defaults")) {
    if (defaults->get<Value::List>() == nullptr) {
      throw UserError({"'defaults' is not a list", defaults->origin(),
                       "start each entry with a dash, as in '- model: base'"});
    }
    check_interpolations(*defaults, "defaults");
    file.defaults = *defaults->get<Value::List>();
    file.content.erase("defaults");
  }
  check_interpolations(file.content, "");
  return file;
}

}  // namespace

SearchPath::SearchPath(const fs::path& folder, Dialect dialect)
    : folders_{folder.empty() ? "." : folder}, dialect_(dialect) {
  if (is_folder(first())) return;
  throw UserError({
      .what = "there is no such config folder",
      .where = folder.string(),
      .fix = "give --config-dir the folder that holds the YAML file",
  });
}

const ConfigFile* SearchPath::load(const std::string& name) {
  if (const auto known = files_.find(name); known != files_.end()) return &known->second;
  const bool complete =
      name.ends_with(".yaml") || (dialect_ == Dialect::kFairtrain && name.ends_with(".yml"));
  for (const fs::path& folder : folders_) {
    const fs::path path = folder / (complete ? name : name + ".yaml");
    if (is_file(path)) {
      return &files_.emplace(name, read_config(path)).first->second;
    }
  }
  auto file = built_in(name);
  return file ? &files_.emplace(name, std::move(*file)).first->second : nullptr;
}

std::optional<ConfigFile> SearchPath::built_in(const std::string& name) const {
  const std::string group = fs::path(name).parent_path().string();
  const std::string option = fs::path(name).filename().string();
  ConfigFile file{.content = Value(Value::Map())};
  const std::vector<std::string> known = hydra_group_options(group);
  if (std::count(known.begin(), known.end(), option) > 0) {
    file.package = "hydra";
    return file;
  }
  if (dialect_ == Dialect::kHydra) return std::nullopt;

  // Launchers are plugins. Any is accepted, and none is used.
  if (group == "hydra/launcher") return file;
  // fairseq makes each component an option of its group, as in `- criterion: ctc`.
  if (!has_components(group) || has_group(group)) return std::nullopt;
  file.content.put("_name", Value(option, fmt::format("{}: {}", group, option)));
  return file;
}

bool SearchPath::has_group(const std::string& group) const {
  return !hydra_group_options(group).empty() ||
         std::any_of(folders_.begin(), folders_.end(),
                     [&group](const fs::path& folder) { return is_folder(folder / group); });
}

std::vector<std::string> SearchPath::options(const std::string& group) const {
  const std::vector<std::string> known = hydra_group_options(group);
  std::set<std::string> names(known.begin(), known.end());
  for (const fs::path& folder : folders_) {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(folder / group, ignored)) {
      if (entry.path().extension() == ".yaml") names.insert(entry.path().stem().string());
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace fairtrain::config
