#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/core/catalog.h"
#include "fairtrain/models/wav2vec2/encoder.h"
#include "fairtrain/models/wav2vec2/pretrained.h"

/// What a run's model starts from: the run's own checkpoint, model.w2v_path, or nothing.
namespace fairtrain::models {

struct SourceOptions {
  Family family;
  std::string shape_group;  ///< The group whose keys state the architecture.
  std::optional<std::string> path;
  bool shape_only;
  Architecture architecture;
  std::vector<std::string> stated_keys;  ///< Those of the architecture that the user set.
  std::optional<bool> normalize;
  int64_t sample_rate;

  static SourceOptions declare(const config::Reader& reader, Family family,
                               const std::string& shape_group);
};

/// A model in a file, and what a checkpoint of ours adds to that.
struct Source {
  Pretrained model;
  bool from_hugging_face = false;
};

/// Throws UserError if the options contradict the source's shape or sample rate.
std::optional<Source> find_source(const SourceOptions& options, const StartingPoint* start);

/// The source's, if there is one, and otherwise as the options state it.
EncoderShape choose_shape(const SourceOptions& options, const std::optional<Source>& source);

/// Likewise. Throws UserError if the options contradict a source that is not Hugging Face's.
bool choose_normalization(const SourceOptions& options, const std::optional<Source>& source);

}  // namespace fairtrain::models
