#include "fairtrain/hub/cache.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "fairtrain/base/deadline.h"
#include "fairtrain/base/descriptor.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/pulse.h"

namespace fairtrain::hub {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kLongestIdleLock = 15min;
constexpr const char* kUnfinished = ".incomplete";
constexpr const char* kOwnerTag = ".fairtrain-";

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

/// ".fairtrain-HOST-", which marks the names of this machine's unfinished files.
std::string tag_of_host() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}{}-", kOwnerTag, host.data());
}

/// A name beside `file` that no other process uses, on any machine.
fs::path own_name_for(const fs::path& file) {
  return fmt::format("{}{}{}{}", file.string(), tag_of_host(), getpid(), kUnfinished);
}

void move_into_place(const fs::path& own, const fs::path& file) {
  std::error_code error;
  fs::rename(own, file, error);
  if (error) fail_to_write(file, error.message());
}

/// The unfinished downloads of `blob` that no process works on.
std::vector<fs::path> abandoned_parts(const fs::path& blob) {
  const std::string etag = blob.filename(), from_here = etag + tag_of_host();
  std::vector<fs::path> parts;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(blob.parent_path(), error)) {
    const std::string name = entry.path().filename();
    pid_t owner = 0;
    if (name.starts_with(from_here)) {
      std::from_chars(name.data() + from_here.size(), name.data() + name.size(), owner);
    }
    const bool owner_died = owner > 0 && kill(owner, 0) != 0 && errno == ESRCH;
    const bool idle =
        name.starts_with(etag + kOwnerTag) &&
        entry.last_write_time(error) < fs::file_time_type::clock::now() - kLongestIdleLock;
    if (name == etag + kUnfinished || owner_died || idle) parts.push_back(entry.path());
  }
  return parts;
}

/// Downloads under a name of this process's own, because on Lustre, GPFS and some NFS mounts a lock
/// does not keep other machines out. Only one process can rename a part, and so go on with it.
void download_blob(const fs::path& blob, const std::function<void(const fs::path&)>& complete) {
  make_parent(blob);
  const fs::path own = own_name_for(blob);
  std::error_code error;
  for (const fs::path& part : abandoned_parts(blob)) {
    if (is_file(own)) break;
    fs::rename(part, own, error);
  }
  try {
    complete(own);
  } catch (...) {
    fs::rename(own, blob.string() + kUnfinished, error);
    throw;
  }
  if (!is_file(blob)) {
    sync_to_disk(own);
    move_into_place(own, blob);
  }
  fs::remove(own, error);
  for (const fs::path& part : abandoned_parts(blob)) fs::remove(part, error);
}

/// A file lock, held until it is destroyed or the process dies. It only saves work: where the file
/// system has no locks, every process does that work itself.
class FileLock {
 public:
  /// Waits for as long as the holder keeps writing into `watched`.
  FileLock(const fs::path& file, const fs::path& watched) {
    make_parent(file);
    auto last_change = Clock::now();
    uintmax_t bytes = 0;
    for (int waits = 1; !try_lock(file); ++waits) {
      if (waits == 20)
        log::info("waiting for another process's download into {}", watched.string());
      const auto now = Clock::now();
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

 private:
  bool try_lock(const fs::path& file) {
    descriptor_.reset();
    descriptor_ = Descriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664));
    if (!descriptor_) fail_to_write(file, std::strerror(errno));
    if (flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0) return true;
    // Any other error means that the file system has no locks.
    return errno != EWOULDBLOCK && errno != EINTR;
  }

  Descriptor descriptor_;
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
  const fs::path own = own_name_for(folder_ / "ref");
  write_file(own, commit);
  move_into_place(own, folder_ / "refs" / revision);
}

bool RepositoryCache::known_absent(const std::string& commit, const std::string& file) const {
  return is_file(folder_ / ".no_exist" / commit / file);
}

void RepositoryCache::record_absent(const std::string& commit, const std::string& file) const {
  // The marker only saves a request, so a failure to write it is ignored.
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
  if (!is_file(blob)) download_blob(blob, complete);
  make_parent(link);
  const fs::path own = own_name_for(link);
  std::error_code error;
  fs::remove(own, error);
  fs::create_symlink(fs::path("../../blobs") / etag, own, error);
  if (error) fs::create_hard_link(blob, own, error);
  if (error) fs::copy_file(blob, own, error);
  if (error) fail_to_write(link, error.message());
  move_into_place(own, link);
}

}  // namespace fairtrain::hub
