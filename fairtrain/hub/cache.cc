#include "fairtrain/hub/cache.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/pulse.h"

namespace fairtrain::hub {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kLongestIdleLock = 15min;

[[noreturn]] void fail_to_write(const fs::path& path, std::string_view reason) {
  throw UserError({.what = fmt::format("cannot write to the Hugging Face cache: {}", reason),
                   .where = path.string(),
                   .fix = "set HF_HOME to a folder that you may write to"});
}

void make_parent(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) fail_to_write(file.parent_path(), error.message());
}

uintmax_t bytes_in(const fs::path& folder) {
  uintmax_t total = 0;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const uintmax_t size = entry.file_size(error);
    if (!error) total += size;
  }
  return total;
}

/// A file lock, held until it is destroyed or the process dies.
class FileLock {
 public:
  /// Waits for as long as the holder keeps writing into `watched`.
  FileLock(const fs::path& file, const fs::path& watched) {
    make_parent(file);
    auto last_change = std::chrono::steady_clock::now();
    uintmax_t bytes = 0;
    for (int waits = 1; !try_lock(file); ++waits) {
      if (waits == 20)
        log::info("waiting for another process's download into {}", watched.string());
      const auto now = std::chrono::steady_clock::now();
      if (const uintmax_t seen = bytes_in(watched); seen != bytes) {
        bytes = seen;
        last_change = now;
      } else if (now - last_change > kLongestIdleLock) {
        throw RunError({.what = fmt::format("another process holds a download's lock, and has "
                                            "written nothing for {} minutes",
                                            kLongestIdleLock.count()),
                        .where = file.string(),
                        .fix = "end that process, or set HF_HOME to another folder"});
      }
      pulse::beat();
      std::this_thread::sleep_for(100ms);
    }
  }
  FileLock(FileLock&&) = delete;
  ~FileLock() { close(descriptor_); }

 private:
  bool try_lock(const fs::path& file) {
    descriptor_ = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664);
    if (descriptor_ < 0) fail_to_write(file, std::strerror(errno));
    if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
    const int failure = errno;
    close(descriptor_);
    if (failure == EWOULDBLOCK || failure == EINTR) return false;
    fail_to_write(file, fmt::format("its file system has no locks ({})", std::strerror(failure)));
  }

  int descriptor_ = -1;
};

}  // namespace

bool is_plain_name(std::string_view name) {
  const auto plain = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '-' || letter == '_' || letter == '.';
  };
  return !name.empty() && name.size() <= 200 && name[0] != '.' && std::ranges::all_of(name, plain);
}

bool is_hexadecimal(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

RepositoryCache::RepositoryCache(const fs::path& cache, std::string repository) {
  const std::string name = "models--" + repository.replace(repository.find('/'), 1, "--");
  folder_ = cache / name;
  locks_ = cache / ".locks" / name;
}

fs::path RepositoryCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

std::optional<std::string> RepositoryCache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  std::string commit;
  std::ifstream(folder_ / "refs" / revision) >> commit;
  return is_commit(commit) ? std::optional(commit) : std::nullopt;
}

void RepositoryCache::record_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  const FileLock lock(locks_ / "refs.lock", folder_ / "refs");
  make_parent(folder_ / "refs" / revision);
  write_file(folder_ / "refs" / revision, commit);
}

bool RepositoryCache::known_absent(const std::string& commit, const std::string& file) const {
  return is_file(folder_ / ".no_exist" / commit / file);
}

void RepositoryCache::record_absent(const std::string& commit, const std::string& file) const {
  // This only saves a request, so a read-only cache may refuse it.
  std::error_code error;
  fs::create_directories(folder_ / ".no_exist" / commit, error);
  const std::ofstream marker(folder_ / ".no_exist" / commit / file);
}

void RepositoryCache::add(const std::string& commit, const std::string& file,
                          const std::string& etag,
                          const std::function<void(const fs::path&)>& complete) const {
  const fs::path blob = folder_ / "blobs" / etag, link = snapshot(commit) / file;
  const FileLock lock(locks_ / (etag + ".lock"), blob.parent_path());
  if (is_file(link)) return;
  std::error_code error;
  if (!is_file(blob)) {
    const fs::path incomplete = blob.string() + ".incomplete";
    make_parent(blob);
    complete(incomplete);
    write_atomically(blob, [&](const fs::path& partial) { fs::rename(incomplete, partial); });
  }
  make_parent(link);
  fs::remove(link, error);  // A link whose blob was deleted.
  fs::create_symlink(fs::path("../../blobs") / etag, link, error);
  if (error) link_or_copy(blob, link);
}

}  // namespace fairtrain::hub
