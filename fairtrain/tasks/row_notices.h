#pragma once

#include <mutex>
#include <set>
#include <span>
#include <string>

#include "fairtrain/data/manifest.h"

namespace fairtrain::tasks {

/// Logs how many `rows` of a manifest are skipped, and the first few. `noun` is what rows are.
void report_skipped(const data::Manifest& manifest, std::span<const int64_t> rows,
                    std::string_view noun, std::string_view reason);

/// Notices about single rows, from any thread: one for each row, and for at most 100 of them.
class RowNotices {
 public:
  void mention_once(int64_t row, const std::string& where, const std::string& what);

 private:
  std::mutex mutex_;
  std::set<int64_t> mentioned_;
};

}  // namespace fairtrain::tasks
