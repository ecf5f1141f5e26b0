#include "fairtrain/base/files.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iterator>
#include <memory>
#include <set>
#include <utility>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/base/random.h"

namespace fairtrain {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& file, std::string_view reason) {
  throw RunError({.what = fmt::format("cannot write a file: {}", reason),
                  .where = file.string(),
                  .fix = "check that its folder is writable and that the disk has room"});
}

/// Whether the file system could make `to` a reflink, which shares blocks only until one is
/// written.
bool make_reflink(const fs::path& from, const fs::path& to) {
  const pulse::LongCall cloning;
  const Descriptor source(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor target(open(to.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  return source && target && ioctl(target.get(), FICLONE, source.get()) == 0;
}

/// `to` must not exist yet.
void copy_bytes(const fs::path& from, const fs::path& to) {
  if (make_reflink(from, to)) return;
  AppendFile copy(to);
  try {
    read_blocks(from, [&](std::string_view block) { copy.append(block); });
  } catch (const UserError& error) {
    fail_to_write(to, error.problems().front().what);
  }
}

void collect_files(const fs::path& folder, std::set<fs::path>& entered,
                   std::vector<fs::path>& files) {
  std::error_code error;
  // A link may lead back to a folder above it.
  if (!entered.insert(fs::canonical(folder, error)).second) return;
  std::set<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().native().starts_with('.')) entries.insert(entry.path());
  }
  if (error) {
    throw UserError({.what = fmt::format("cannot list a folder: {}", error.message()),
                     .where = folder.string(),
                     .fix = "check its permissions"});
  }
  for (const fs::path& entry : entries) {
    if (fs::is_directory(entry, error)) {
      collect_files(entry, entered, files);
    } else {
      files.push_back(entry);
    }
  }
}

}  // namespace

bool is_file(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent);
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::set<fs::path> entered;
  std::vector<fs::path> files;
  collect_files(folder, entered, files);
  return files;
}

void read_blocks(const fs::path& file, const std::function<void(std::string_view)>& visit) {
  const auto fail = [&] {
    return UserError({.what = fmt::format("cannot read a file: {}", std::strerror(errno)),
                      .where = file.string(),
                      .fix = "check the path, which is relative to where the command was typed"});
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "rbe"),
                                                               std::fclose);
  if (!stream) throw fail();
  std::array<char, 65536> block;
  while (const size_t count = std::fread(block.data(), 1, block.size(), stream.get())) {
    visit({block.data(), count});
    pulse::beat();
  }
  if (std::ferror(stream.get()) != 0) throw fail();
}

std::string read_file(const fs::path& file) {
  std::string content;
  read_blocks(file, [&](std::string_view block) { content += block; });
  return content;
}

uint64_t digest_of_file(const fs::path& file) {
  RandomKey digest(0);
  read_blocks(file, [&](std::string_view block) {
    digest = digest.child(std::hash<std::string_view>()(block));
  });
  return digest.bits();
}

bool same_bytes(const fs::path& one, const fs::path& other) {
  if (!is_file(one) || !is_file(other) || fs::file_size(one) != fs::file_size(other)) return false;
  std::ifstream first(one, std::ios::binary), second(other, std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return first && second && std::equal(Bytes(first), Bytes(), Bytes(second), Bytes());
}

fs::path installation_folder() {
  static const char kInThisFile = 0;
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(&kInThisFile, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  // The loader has a name for a library, but none for the program.
  const fs::path file = object != nullptr && *object->l_name != '\0'
                            ? fs::weakly_canonical(object->l_name)
                            : fs::read_symlink("/proc/self/exe");
  return file.parent_path().parent_path();
}

fs::path bundled_path(std::string_view name) {
  return fs::weakly_canonical(installation_folder() / "share/fairtrain" / name);
}

void make_folders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw UserError({.what = fmt::format("cannot create a folder: {}", error.message()),
                     .where = folder.string(),
                     .fix = "choose a place that you may write to"});
  }
}

void sync_to_disk(const fs::path& path) {
  const pulse::LongCall syncing;
  const Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor) fail_to_write(path, std::strerror(errno));
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  if (fsync(descriptor.get()) != 0 && errno != EINVAL) fail_to_write(path, std::strerror(errno));
}

void write_atomically(const fs::path& file, const std::function<void(const fs::path&)>& write) {
  const fs::path partial = file.string() + ".partial";
  std::error_code error;
  fs::remove(partial, error);
  try {
    write(partial);
    sync_to_disk(partial);
    fs::rename(partial, file, error);
    if (error) fail_to_write(file, error.message());
  } catch (...) {
    fs::remove(partial, error);
    throw;
  }
  // Renaming one hard link over another to the same file does nothing, and leaves both.
  fs::remove(partial, error);
  sync_to_disk(file.has_parent_path() ? file.parent_path() : ".");
}

void write_file(const fs::path& file, std::string_view content) {
  write_atomically(file, [&](const fs::path& partial) { AppendFile(partial).append(content); });
}

void copy_atomically(const fs::path& from, const fs::path& to) {
  write_atomically(to, [&](const fs::path& partial) { copy_bytes(from, partial); });
}

void link_or_copy(const fs::path& from, const fs::path& to) {
  write_atomically(to, [&](const fs::path& partial) {
    std::error_code error;
    fs::create_hard_link(from, partial, error);
    if (error) copy_bytes(from, partial);
  });
}

AppendFile::AppendFile(fs::path file)
    : file_(std::move(file)),
      descriptor_(open(file_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (!descriptor_) fail_to_write(file_, std::strerror(errno));
}

AppendFile::~AppendFile() {
  const pulse::LongCall closing;
  descriptor_.reset();
}

void AppendFile::append(std::string_view text) {
  constexpr size_t kMostAtOnce = 1U << 20U;
  while (!text.empty()) {
    const ssize_t written =
        write(descriptor_.get(), text.data(), std::min(text.size(), kMostAtOnce));
    if (written < 0 && errno != EINTR) fail_to_write(file_, std::strerror(errno));
    if (written > 0) text.remove_prefix(written);
    // Each block of a long write counts as progress for the watchdog. A short write does not.
    if (!text.empty()) pulse::beat();
  }
}

}  // namespace fairtrain
