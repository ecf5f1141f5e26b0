#include "fairtrain/hub/hub.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/hub/cache.h"
#include "fairtrain/hub/transfer.h"

namespace fairtrain::hub {
namespace {

namespace fs = std::filesystem;
using Choose = std::function<bool(Snapshot&)>;

constexpr std::string_view kScheme = "hf://";
constexpr const char* kFirstFile = "config.json";

/// How many plain names `path` joins with slashes; 0 if one of them is not plain.
size_t plain_parts(std::string_view path) {
  const std::vector<std::string_view> parts = split_at(path, '/');
  return std::ranges::all_of(parts, is_plain_name) ? parts.size() : 0;
}

struct Address {
  std::string text;
  std::string repository;
  std::string revision = "main";

  explicit Address(std::string address) : text(std::move(address)) {
    repository = text.substr(kScheme.size());
    if (repository.ends_with('/')) repository.pop_back();
    if (const size_t at = repository.find('@'); at != std::string::npos) {
      revision = repository.substr(at + 1);
      repository.resize(at);
    }
    if (plain_parts(repository) != 2 || plain_parts(revision) == 0) {
      throw UserError({.what = "this is not the name of a model on the Hugging Face Hub",
                       .where = text,
                       .fix = "write hf://ORG/NAME, or hf://ORG/NAME@REVISION for a branch, a tag "
                              "or a commit"});
    }
  }

  std::string url_path(std::string_view at_revision, std::string_view file) const {
    const std::string escaped = replace_all(at_revision, "/", "%2F");
    return fmt::format("/{}/resolve/{}/{}", repository, escaped, file);
  }
};

class CachedSnapshot : public Snapshot {
 public:
  CachedSnapshot(const Address& address, fs::path folder)
      : address_(address), folder_(std::move(folder)) {}

  const fs::path& folder() const override { return folder_; }

  bool fetch(const std::string& file) override {
    if (!is_plain_name(file)) {
      throw UserError({.what = fmt::format("the model names {:?}, which is not a file in its own "
                                           "folder",
                                           file),
                       .where = address_.text,
                       .fix = "use a model as transformers saved it"});
    }
    return is_file(folder_ / file);
  }

 protected:
  const Address& address() const { return address_; }

 private:
  const Address& address_;
  fs::path folder_;
};

class RemoteSnapshot : public CachedSnapshot {
 public:
  RemoteSnapshot(const Address& address, const Client& client, const RepositoryCache& cache,
                 const std::string& commit)
      : CachedSnapshot(address, cache.snapshot(commit)),
        client_(client),
        cache_(cache),
        commit_(commit) {}

  bool fetch(const std::string& file) override {
    if (CachedSnapshot::fetch(file)) return true;
    if (cache_.known_absent(commit_, file)) return false;
    const std::string path = address().url_path(commit_, file);
    const Lookup lookup = look_up(client_, path, kAttempts);
    if (lookup.surely_absent) cache_.record_absent(commit_, file);
    if (!lookup.file) return false;
    const RemoteFile& remote = *lookup.file;
    cache_.add(commit_, file, remote.etag, [&](const fs::path& partial) {
      complete_download(client_, path, remote, partial,
                        fmt::format("{}/{}", address().repository, file));
    });
    return true;
  }

 private:
  const Client& client_;
  const RepositoryCache& cache_;
  std::string commit_;
};

std::optional<fs::path> from_cache(const Address& address, const RepositoryCache& cache,
                                   const Choose& choose) {
  const std::optional<std::string> commit = cache.commit_of(address.revision);
  if (!commit) return std::nullopt;
  CachedSnapshot snapshot(address, cache.snapshot(*commit));
  if (!snapshot.fetch(kFirstFile) || !choose(snapshot)) return std::nullopt;
  return snapshot.folder();
}

fs::path from_hub(const Address& address, const Client& client, const RepositoryCache& cache,
                  const Choose& choose) {
  // A machine without a network should not wait long for a model that it has.
  const std::optional<std::string> known = cache.commit_of(address.revision);
  const int attempts = known && fs::exists(cache.snapshot(*known)) ? 1 : kAttempts;
  const auto first = look_up(client, address.url_path(address.revision, kFirstFile), attempts).file;
  if (!first) {
    throw HubFailure{{.what = fmt::format("{} has no such model or revision, or it has no {}",
                                          client.origin(), kFirstFile),
                      .fix = "check the name; it must be a model in transformers' format"},
                     /*refused=*/true};
  }
  RemoteSnapshot snapshot(address, client, cache, first->commit);
  if (!snapshot.fetch(kFirstFile) || !choose(snapshot)) {
    throw UserError({.what = "this repository lacks the model's weights, or a part of them",
                     .where = address.text,
                     .fix = "name a model that has model.safetensors or pytorch_model.bin"});
  }
  // The commit is recorded last, so an interrupted update leaves the older snapshot in use.
  cache.record_commit(address.revision, first->commit);
  return snapshot.folder();
}

}  // namespace

bool is_address(std::string_view name) { return name.starts_with(kScheme); }

fs::path download(const std::string& address, const Choose& choose) {
  const Address parsed(address);
  const Environment environment = Environment::read();
  const RepositoryCache cache(environment.cache, parsed.repository);
  if (environment.offline) {
    if (const auto folder = from_cache(parsed, cache, choose)) return *folder;
    throw UserError({.what = fmt::format("HF_HUB_OFFLINE is set, and the cache in {} does not hold "
                                         "the whole of this model",
                                         environment.cache.string()),
                     .where = address,
                     .fix = fmt::format("unset it, or run 'fairtrain-checkpoint info {}' on a "
                                        "machine that shares the cache and has a network",
                                        address)});
  }
  try {
    return from_hub(parsed, Client(environment), cache, choose);
  } catch (const HubFailure& failure) {
    Problem problem = failure.problems().front();
    if (const auto folder = from_cache(parsed, cache, choose)) {
      log::notice("using the cached copy of {}, since {}", address, problem.what);
      return *folder;
    }
    problem.where = address;
    if (failure.refused) throw UserError(problem);
    throw RunError(problem);
  }
}

}  // namespace fairtrain::hub
