#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/section.h"

namespace fairtrain::tasks {

/// The options of the task `lhotse_cuts`, under icefall's names.
struct CutOptions {
  std::filesystem::path folder;
  std::filesystem::path piece_model;
  bool full_libri;
  bool mini_libri;
  std::optional<double> shortest_seconds;
  std::optional<double> longest_seconds;
  bool in_buckets;
  int64_t buckets;
  bool shuffle;
  bool drop_last;
  bool from_audio;
  bool spec_augment;
  int64_t time_warp;
  std::optional<bool> mixes_noise;
  std::string noise_manifest;
  bool skip_unreadable;

  static CutOptions declare(config::Section& task);

  /// The manifests of a subset: names for data::find_cut_list(), joined by commas or by +. Where no
  /// manifest has that name, `train` and `valid` are those of icefall's recipes. Throws UserError.
  std::vector<std::filesystem::path> manifests_of(const std::string& subset,
                                                  std::string_view option) const;
};

}  // namespace fairtrain::tasks
