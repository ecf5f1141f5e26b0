#pragma once

#include <optional>
#include <string>

#include "fairtrain/core/catalog.h"
#include "fairtrain/data/batching.h"
#include "fairtrain/data/clips/clip_format.h"
#include "fairtrain/data/clips/noise.h"
#include "fairtrain/decode/sentence_beam.h"

namespace fairtrain::inference {

/// The work of AV-HuBERT's infer_s2s.py, under the keys of its config: a beam search over a subset
/// of clips, with the task's options from the checkpoint.
struct ClipDecoding {
  std::string models;
  std::filesystem::path results_folder;
  bool quiet = false;
  bool force_cpu = false;
  at::ScalarType precision = at::kFloat;
  int64_t seed = 1;
  std::string subset;
  data::BatchLimits limits;
  int64_t threads = 0;
  decode::BeamOptions search;

  /// The group `override`.
  data::Modalities modalities;
  data::NoiseOptions noise;
  std::optional<std::string> data;
  std::optional<std::string> label_folder;

  static ClipDecoding declare(const config::Reader& reader);

  /// Writes decode.log, hypo-N.json and wer.N, and prints the word error rate. N follows from
  /// the config `in_force`. Throws UserError.
  void run(const Catalog& catalog, const config::Value& in_force) const;
};

}  // namespace fairtrain::inference
