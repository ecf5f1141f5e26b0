#include "fairtrain/tasks/text/token_rows.h"

#include <algorithm>

#include "fairtrain/base/error.h"
#include "fairtrain/base/random.h"

namespace fairtrain::tasks {

TokenRows::TokenRows(const Request& request) {
  for (int64_t number = 0; number == 0 || request.continues; ++number) {
    const std::vector<std::string> prefixes =
        request.prefixes_of(request.subset + (number == 0 ? "" : std::to_string(number)));
    const auto found = std::ranges::find_if(prefixes, data::TokenFile::exists);
    if (found == prefixes.end() && number > 0) break;
    if (found == prefixes.end()) {
      throw UserError({fmt::format("the data has no subset '{}'", request.subset),
                       prefixes.front() + ".idx",
                       "binarize it with fairtrain-preprocess, or name another subset"});
    }
    files_.emplace_back(*found, request.symbols, request.checked_bytes);
  }
  if (files_.size() > 1)
    files_.insert(files_.begin(), request.repeats - 1, data::TokenFile(files_.front()));
  for (const data::TokenFile& file : files_)
    ends_.push_back((ends_.empty() ? 0 : ends_.back()) + file.rows());
  if (size() == 0)
    throw UserError({"this subset has no rows", files_.front().prefix() + ".idx",
                     "binarize some text with fairtrain-preprocess"});
}

std::pair<const data::TokenFile&, int64_t> TokenRows::locate(int64_t id) const {
  const auto index = std::ranges::upper_bound(ends_, id) - ends_.begin();
  return {files_.at(index), id - (index == 0 ? 0 : ends_[index - 1])};
}

int64_t TokenRows::length(int64_t id) const {
  const auto [file, row] = locate(id);
  return file.length(row);
}

std::vector<int64_t> TokenRows::row(int64_t id) const {
  const auto [file, row] = locate(id);
  return file.row(row);
}

std::string TokenRows::describe(int64_t id) const {
  const auto [file, row] = locate(id);
  return file.describe(row);
}

uint64_t TokenRows::digest() const {
  RandomKey key(0);
  for (const data::TokenFile& file : files_) key = key.child(file.digest());
  return key.bits();
}

void TokenRows::require_aligned_with(const TokenRows& other) const {
  if (ends_ == other.ends_) return;
  throw UserError(
      {.what = fmt::format("these files must match row for row, but have {} and {} rows", size(),
                           other.size()),
       .where =
           fmt::format("{}.idx and {}.idx", files_.front().prefix(), other.files_.front().prefix()),
       .fix = "binarize them again, from text files with the same number of lines"});
}

}  // namespace fairtrain::tasks
