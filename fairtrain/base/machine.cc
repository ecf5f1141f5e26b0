#include "fairtrain/base/machine.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>

#include <fmt/format.h>

namespace fairtrain {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

/// The number after the word `key` in a file, or with no key the file's first word.
std::optional<int64_t> read_number(const fs::path& file, std::string_view key = "") {
  std::ifstream stream(file);
  for (std::string word; !key.empty() && stream >> word && word != key;) {
  }
  int64_t number = 0;
  return stream >> number ? std::optional(number) : std::nullopt;
}

/// The file names of one version of Linux's control groups.
struct GroupFiles {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
};

constexpr GroupFiles kVersion1{"sys/fs/cgroup/memory", "memory.limit_in_bytes",
                               "memory.usage_in_bytes", "total_active_file", "total_inactive_file"};
constexpr GroupFiles kVersion2{"sys/fs/cgroup", "memory.max", "memory.current", "active_file",
                               "inactive_file"};

/// The least room under the limits of a group and of those above it. Cached files count as room.
int64_t room_in_group(const fs::path& root, const GroupFiles& files, fs::path group) {
  int64_t room = kUnlimited;
  for (;; group = group.parent_path()) {
    const fs::path folder = root / files.mount / group;
    const auto limit = read_number(folder / files.limit);
    const auto usage = read_number(folder / files.usage);
    if (limit && usage) {
      const int64_t cached = read_number(folder / "memory.stat", files.active_cache).value_or(0) +
                             read_number(folder / "memory.stat", files.inactive_cache).value_or(0);
      room = std::min(room, *limit - std::max<int64_t>(*usage - cached, 0));
    }
    if (group.empty()) return room;
  }
}

}  // namespace

int64_t free_host_bytes(const fs::path& root) {
  const auto kibibytes = read_number(root / "proc/meminfo", "MemAvailable:");
  int64_t room = kibibytes ? *kibibytes * 1024 : kUnlimited;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    const size_t path = line.find(":/");
    if (path == std::string::npos || (!unified && line.find(":memory:") == std::string::npos)) {
      continue;
    }
    room =
        std::min(room, room_in_group(root, unified ? kVersion2 : kVersion1, line.substr(path + 2)));
  }
  return std::max<int64_t>(room, 0);
}

std::string describe_bytes(int64_t bytes) {
  const double mebibytes = static_cast<double>(bytes) / (1 << 20);
  // From 999.5 on, three digits would round to "1e+03".
  if (mebibytes >= 999.5) return fmt::format("{:.2f} GiB", mebibytes / 1024);
  return fmt::format("{:.3g} MiB", mebibytes);
}

}  // namespace fairtrain
