#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace fairtrain::hub {

/// Whether `name` is one path component that is safe in a path, a URL and a message.
bool is_plain_name(std::string_view name);

bool is_hexadecimal(std::string_view text, size_t digits);

inline bool is_commit(std::string_view text) { return is_hexadecimal(text, 40); }

/// One repository's part of the cache: blobs/ETAG holds contents, snapshots/COMMIT/FILE links to
/// them, and refs/REVISION names a commit. Callers check the names that they pass.
class RepositoryCache {
 public:
  /// `repository` is "ORG/NAME".
  RepositoryCache(const std::filesystem::path& cache, std::string repository);

  std::filesystem::path snapshot(const std::string& commit) const;

  std::optional<std::string> commit_of(const std::string& revision) const;
  void record_commit(const std::string& revision, const std::string& commit) const;

  bool known_absent(const std::string& commit, const std::string& file) const;
  void record_absent(const std::string& commit, const std::string& file) const;

  /// Puts a file into a snapshot. Unless its content is there already, `complete` must append the
  /// rest of it to the path that it is given, which keeps what earlier attempts left. One process
  /// at a time does so, where the lock that huggingface_hub takes works.
  void add(const std::string& commit, const std::string& file, const std::string& etag,
           const std::function<void(const std::filesystem::path&)>& complete) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace fairtrain::hub
