#include "fairtrain/tasks/row_notices.h"

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"

namespace fairtrain::tasks {

void report_skipped(const data::Manifest& manifest, std::span<const int64_t> rows,
                    std::string_view noun, std::string_view reason) {
  constexpr size_t kListed = 10;
  std::vector<std::string> places;
  for (const int64_t row : rows.first(std::min(kListed, rows.size())))
    places.push_back(manifest.where(row));
  log::notice("skipped {} of {} {}, {}: {}{}", rows.size(), manifest.size(), noun, reason,
              fmt::join(places, ", "), rows.size() > kListed ? ", ..." : "");
}

void RowNotices::mention_once(int64_t row, const std::string& where, const std::string& what) {
  constexpr size_t kMostListed = 100;
  const std::scoped_lock lock(mutex_);
  if (mentioned_.size() == kMostListed || !mentioned_.insert(row).second) return;
  log::notice("{}: {}{}", where, what,
              mentioned_.size() == kMostListed
                  ? ". No more are named here; fairtrain-prepare --check lists them all"
                  : "");
}

}  // namespace fairtrain::tasks
