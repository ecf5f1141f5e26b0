#include "fairtrain/base/files.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "fairtrain/base/error.h"

namespace fairtrain {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& file, std::string_view reason) {
  throw RunError({.what = fmt::format("cannot write a file: {}", reason),
                  .where = file.string(),
                  .fix = "check that its folder is writable and that the disk has room"});
}

/// Makes a file's contents, or a folder's names, survive a power cut.
void sync(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to_write(path, std::strerror(errno));
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  const int failure = fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
  close(descriptor);
  if (failure != 0) fail_to_write(path, std::strerror(failure));
}

}  // namespace

std::string read_file(const fs::path& file) {
  const auto fail = [&] {
    return UserError({.what = fmt::format("cannot read a file: {}", std::strerror(errno)),
                      .where = file.string(),
                      .fix = "check the path, which is relative to where the command was typed"});
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "rbe"),
                                                               std::fclose);
  if (!stream) throw fail();
  std::string content;
  std::array<char, 65536> block;
  while (const size_t count = std::fread(block.data(), 1, block.size(), stream.get())) {
    content.append(block.data(), count);
  }
  if (std::ferror(stream.get()) != 0) throw fail();
  return content;
}

void for_each_line(const fs::path& file,
                   const std::function<void(std::string_view, int64_t)>& visit) {
  const std::string content = read_file(file);
  std::string_view rest = content;
  if (rest.starts_with("\xFF\xFE") || rest.starts_with("\xFE\xFF")) {
    throw UserError(
        {.what = "this text file is in UTF-16", .where = file.string(), .fix = "save it as UTF-8"});
  }
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  for (int64_t number = 1; !rest.empty(); ++number) {
    size_t end = 0;
    while (end < rest.size() && rest[end] != '\n' && rest[end] != '\r') ++end;
    visit(rest.substr(0, end), number);
    rest.remove_prefix(end);
    if (rest.starts_with('\r')) rest.remove_prefix(1);
    if (rest.starts_with('\n')) rest.remove_prefix(1);
  }
}

fs::path bundled_path(std::string_view name) {
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  return fs::weakly_canonical(prefix / "share/fairtrain" / name);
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

void write_atomically(const fs::path& file, const std::function<void(const fs::path&)>& write) {
  const fs::path partial = file.string() + ".partial";
  std::error_code error;
  fs::remove(partial, error);
  try {
    write(partial);
    sync(partial);
    fs::rename(partial, file, error);
    if (error) fail_to_write(file, error.message());
  } catch (...) {
    fs::remove(partial, error);
    throw;
  }
  // Renaming one hard link over another to the same file does nothing, and leaves both.
  fs::remove(partial, error);
  sync(file.has_parent_path() ? file.parent_path() : ".");
}

void write_file(const fs::path& file, std::string_view content) {
  write_atomically(file, [&](const fs::path& partial) { AppendFile(partial).append(content); });
}

void link_or_copy(const fs::path& from, const fs::path& to) {
  write_atomically(to, [&](const fs::path& partial) {
    std::error_code error;
    fs::create_hard_link(from, partial, error);
    if (error) fs::copy_file(from, partial, error);
    if (error) fail_to_write(to, error.message());
  });
}

AppendFile::AppendFile(fs::path file)
    : file_(std::move(file)),
      descriptor_(open(file_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail_to_write(file_, std::strerror(errno));
}

AppendFile::AppendFile(AppendFile&& other) noexcept
    : file_(std::move(other.file_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

AppendFile::~AppendFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void AppendFile::append(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor_, text.data(), text.size());
    if (written < 0 && errno != EINTR) fail_to_write(file_, std::strerror(errno));
    if (written > 0) text.remove_prefix(written);
  }
}

}  // namespace fairtrain
