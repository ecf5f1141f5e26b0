#include "fairtrain/app/plugins.h"

#include <algorithm>
#include <map>

#include <dlfcn.h>

#include "fairtrain/app/rebuilt_family.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/run/recipe.h"
#include "plugin_stamp.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

/// What a library says that it was built for. It is read as a file, since loading would run its
/// code. Empty if it is no plug-in.
std::string stamp_of(const fs::path& library) {
  constexpr std::string_view kMark = FAIRTRAIN_PLUGIN_MARK;
  const std::string bytes = read_file(library);
  const size_t at = bytes.find(kMark);
  return at == std::string::npos ? "" : bytes.c_str() + at + kMark.size();
}

/// The shared libraries that `user_dir` names. Of two with one name, the folder's own wins.
std::map<fs::path, fs::path> libraries_in(const fs::path& user_dir) {
  if (is_file(user_dir)) return {{user_dir.filename(), user_dir}};
  std::map<fs::path, fs::path> libraries;
  for (const fs::path& folder : {user_dir, user_dir / "build"}) {
    std::error_code absent;
    for (const fs::path& file : fs::directory_iterator(folder, absent)) {
      if (file.extension() == ".so" && is_file(file)) libraries.emplace(file.filename(), file);
    }
  }
  return libraries;
}

void load_plugin(const fs::path& library, Catalog& catalog) {
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  void* entry = handle != nullptr ? dlsym(handle, "fairtrain_register_plugin") : nullptr;
  if (entry == nullptr)
    throw UserError({fmt::format("the plug-in cannot be loaded: {}", dlerror()), library.string(),
                     "build it again, against this installation"});
  const size_t known_models = catalog.models.components().size(),
               known_families = catalog.families.size();
  try {
    reinterpret_cast<void (*)(Catalog&)>(entry)(catalog);
  } catch (const UserError& error) {
    throw UserError({error.problems().front().what, library.string(),
                     "give each of a plug-in's components a name of its own"});
  }
  const auto& models = catalog.models.components();
  if (models.size() > known_models && catalog.families.size() == known_families) {
    catalog.families.push_back(make_rebuilt_family(
        library.filename(), {models.begin() + static_cast<int64_t>(known_models), models.end()}));
  }
  catalog.plugins.push_back(library);
}

}  // namespace

Catalog with_plugins(Catalog catalog, const std::string& user_dir) {
  if (user_dir.empty()) return catalog;
  bool found = false;
  for (const auto& [name, file] : libraries_in(user_dir)) {
    const fs::path library = fs::canonical(file);
    const std::string stamp = stamp_of(library);
    if (stamp.empty()) continue;
    if (stamp != FAIRTRAIN_PLUGIN_STAMP) {
      throw UserError({fmt::format("the plug-in '{}' was built for {}, and this is {}",
                                   name.string(), shortened(stamp, 200), FAIRTRAIN_PLUGIN_STAMP),
                       library.string(), "build it again, against this installation"});
    }
    found = true;
    if (std::ranges::count(catalog.plugins, library) == 0) load_plugin(library, catalog);
  }
  const fs::path project = fs::path(user_dir) / "CMakeLists.txt";
  if (!found && is_file(project) &&
      read_file(project).find("fairtrain_add_plugin(") != std::string::npos) {
    throw UserError({"this plug-in has not been built", user_dir,
                     "build it into its folder 'build', as docs/plugins.md describes"});
  }
  return catalog;
}

Catalog with_plugins(Catalog catalog, const std::vector<config::Job>& jobs) {
  // A value that cannot be read is reported later, with the config's other problems.
  for (const config::Job& job : jobs)
    catalog = with_plugins(std::move(catalog),
                           run::declare_user_dir(config::Reader(job.config)).value_or(""));
  return catalog;
}

void declare_user_dir(CommandLine& line, std::string& user_dir) {
  line.option("--user-dir", user_dir, "A folder with a built plug-in, for its models.");
}

std::string user_dir_in(const std::vector<std::string>& argv) {
  std::string user_dir;
  for (size_t i = 1; i < argv.size(); ++i) {
    const size_t equals = argv[i].find('=');
    const std::string key = replace_all(argv[i].substr(0, equals), "_", "-");
    if (key != "--user-dir" && !key.ends_with("common.user-dir")) continue;
    user_dir = equals != std::string::npos                  ? argv[i].substr(equals + 1)
               : key == "--user-dir" && i + 1 < argv.size() ? argv[i + 1]
                                                            : "";
  }
  return user_dir;
}

}  // namespace fairtrain::app
