#include "fairtrain/tuning/finding_cache.h"

#include <random>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/random.h"
#include "fairtrain/distributed/join/record.h"

namespace fairtrain::tuning {
namespace {

constexpr std::chrono::seconds kLifeOfDoubtfulFinding = std::chrono::hours(24);

struct CacheEntry {
  int64_t seconds_since_1970 = 0;
  std::string finding;  ///< Encoded.
  std::string checksum;

  static auto fields(auto& self) {
    return std::tie(self.seconds_since_1970, self.finding, self.checksum);
  }
};

std::string digest_of(const std::string& text) {
  return fmt::format("{:016x}", RandomKey(0).child(text).bits());
}

std::string checksum_of(const Trial& trial, const CacheEntry& entry) {
  return digest_of(fmt::format("{}{} {}", distributed::record::encode(trial),
                               entry.seconds_since_1970, entry.finding));
}

std::optional<CacheEntry> read_entry(const std::filesystem::path& file) {
  if (!is_file(file)) return std::nullopt;
  try {
    return distributed::record::decode<CacheEntry>(read_file(file));
  } catch (const UserError&) {
    return std::nullopt;
  }
}

}  // namespace

FindingCache::FindingCache(const Site& site, const std::string& fingerprint)
    : folder_(site.cache_folder.empty() ? "" : site.cache_folder / fingerprint),
      judges_speed_(site.judges_speed) {}

std::filesystem::path FindingCache::file_of(const Trial& trial) const {
  return folder_ / fmt::format("{}-{}-{}", name_of(trial.use.op), precision_name(trial.dtype),
                               digest_of(distributed::record::encode(trial)));
}

std::optional<Finding> FindingCache::find(const Trial& trial, Time now) const {
  if (folder_.empty()) return std::nullopt;
  const std::optional<CacheEntry> entry = read_entry(file_of(trial));
  if (!entry || entry->checksum != checksum_of(trial, *entry)) return std::nullopt;
  std::optional<Finding> finding = distributed::record::decode<Finding>(entry->finding);
  if (!finding) return std::nullopt;

  const bool doubtful =
      finding->outcome == Outcome::kFailed || (judges_speed_ && finding->times.tuned_is_slower());
  // The clock of the machine that wrote it may be ahead.
  const auto age =
      std::chrono::abs(now - std::chrono::system_clock::from_time_t(entry->seconds_since_1970));
  return doubtful && age > kLifeOfDoubtfulFinding ? std::nullopt : finding;
}

void FindingCache::keep(const Trial& trial, const Finding& finding) {
  if (folder_.empty() || !writable_ || finding.outcome == Outcome::kUntried) return;
  CacheEntry entry{.seconds_since_1970 = std::time(nullptr),
                   .finding = distributed::record::encode(finding)};
  entry.checksum = checksum_of(trial, entry);

  // Machines that share a home folder write the same file at the same moment, each through its own
  // temporary file.
  const std::filesystem::path file = file_of(trial);
  const std::filesystem::path own = fmt::format("{}.{:x}", file.string(), std::random_device()());
  try {
    make_folders(folder_);
    write_file(own, distributed::record::encode(entry));
    std::filesystem::rename(own, file);
  } catch (const std::runtime_error&) {
    std::error_code absent;
    std::filesystem::remove(own, absent);
    writable_ = false;
    log::notice(
        "cannot write to {}, so the tuned kernels are checked at every start. XDG_CACHE_HOME "
        "chooses another place",
        folder_.string());
  }
}

void FindingCache::clear() const {
  std::error_code read_only;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, read_only);
}

}  // namespace fairtrain::tuning
