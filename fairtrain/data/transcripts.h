#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "fairtrain/data/manifest.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::data {

/// A label file's lines as symbol indices, one transcript for each row of a manifest.
class Transcripts {
 public:
  /// A symbol that the dictionary lacks becomes <unk>. Any such symbols are reported, and more than
  /// 1% of them are a UserError, as is a file that does not match the manifest.
  Transcripts(const std::filesystem::path& file, const Manifest& manifest,
              const text::Dictionary& dictionary);

  std::span<const int32_t> operator[](int64_t row) const {
    return std::span(symbols_).subspan(bounds_[row], bounds_[row + 1] - bounds_[row]);
  }

 private:
  std::vector<int32_t> symbols_;
  std::vector<size_t> bounds_{0};
};

/// The fewest frames in which CTC can spell `transcript`: a blank must part repeated symbols.
int64_t frames_needed(std::span<const int32_t> transcript);

/// FOLDER/SUBSET.tsv. If there is none, throws a UserError that lists the subsets that exist and
/// names `option` as the way to choose one.
std::filesystem::path find_manifest(const std::filesystem::path& folder, std::string_view subset,
                                    std::string_view option);

}  // namespace fairtrain::data
