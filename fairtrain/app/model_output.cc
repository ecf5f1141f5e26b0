#include "fairtrain/app/model_output.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include <fcntl.h>
#include <unistd.h>

#include "fairtrain/app/model_card.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

constexpr auto kModelFiles = std::to_array<std::string_view>({"config.json",
                                                              "model.safetensors",
                                                              "pytorch_model.bin",
                                                              "preprocessor_config.json",
                                                              "processor_config.json",
                                                              "vocab.json",
                                                              "tokenizer_config.json",
                                                              "special_tokens_map.json",
                                                              "added_tokens.json",
                                                              "merges.txt",
                                                              "generation_config.json",
                                                              "vocab-src.json",
                                                              "vocab-tgt.json",
                                                              "adapter_config.json",
                                                              "adapter_model.safetensors",
                                                              "alphabet.json",
                                                              "language_model/attrs.json",
                                                              "language_model/unigrams.txt",
                                                              "language_model/words.arpa",
                                                              "language_model/words.bin"});

/// Whether an export writes this entry of a folder, so that replacing it loses nothing of the
/// user's.
bool is_exported(const fs::directory_entry& entry, const std::string& name) {
  if (!entry.is_regular_file()) return name == "language_model" && !entry.is_symlink();
  return name == kModelCard ? is_unedited_card(entry.path())
                            : std::ranges::count(kModelFiles, name) > 0;
}

[[noreturn]] void refuse(const fs::path& out, std::string what, std::string fix) {
  throw UserError({.what = std::move(what), .where = out.string(), .fix = std::move(fix)});
}

/// `out` as a path without symbolic links, or a final slash or dot.
fs::path resolved(const fs::path& out) {
  if (out.empty()) refuse(out, "--out is empty", "give the path to write");
  const fs::path path = fs::weakly_canonical(fs::absolute(out));
  return path.has_filename() ? path : path.parent_path();
}

void prepare_place(const fs::path& out, bool taken) {
  if (taken) refuse(out, "--out exists already", "give another path, or add --overwrite");
  const fs::path parent = resolved(out).parent_path();
  make_folders(parent);
  if (access(parent.c_str(), W_OK) != 0) {
    refuse(parent, "this folder is not writable", "give --out another place");
  }
}

}  // namespace

void prepare_output_file(const fs::path& out, bool overwrite) {
  if (!out.has_filename() || (fs::exists(out) && !fs::is_regular_file(out))) {
    refuse(out, "--out must name a file", "give a path such as model.pt");
  }
  prepare_place(out, fs::exists(out) && !overwrite);
}

void prepare_output_folder(const fs::path& out, bool overwrite) {
  if (!fs::exists(out)) return prepare_place(out, false);
  if (!fs::is_directory(out)) refuse(out, "--out is a file", "give the path of a new folder");
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(out)) {
    const std::string name = entry.path().lexically_relative(out);
    if (!is_exported(entry, name)) {
      refuse(out, fmt::format("--out exists already, and replacing it would lose '{}'", name),
             "export to a new folder, and copy its files where you want them");
    }
  }
  prepare_place(out, !fs::is_empty(out) && !overwrite);
}

void write_folder_atomically(const fs::path& out,
                             const std::function<void(const fs::path&)>& fill) {
  const fs::path target = resolved(out);
  const fs::path partial = fmt::format("{}.partial-{}", target.string(), getpid());
  std::error_code ignored;
  try {
    make_folders(partial);
    fill(partial);
    if (renameat2(AT_FDCWD, partial.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) != 0) {
      // There is no older folder, or its file system cannot swap two.
      const fs::path older = partial.string() + ".old";
      fs::rename(target, older, ignored);
      fs::rename(partial, target);
      fs::remove_all(older, ignored);
    }
  } catch (...) {
    fs::remove_all(partial, ignored);
    throw;
  }
  fs::remove_all(partial, ignored);
}

}  // namespace fairtrain::app
