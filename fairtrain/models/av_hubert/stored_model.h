#pragma once

#include <optional>

#include "fairtrain/checkpoint/average.h"
#include "fairtrain/core/family.h"
#include "fairtrain/models/av_hubert/model.h"

namespace fairtrain::av_hubert {

/// The kind of model in these files, if it is one of this family.
std::optional<Kind> kind_of(const ModelFiles& files);

/// A model from a checkpoint of fairtrain or of the original. Everything here may throw UserError.
struct StoredModel {
  std::string source;    ///< For messages.
  config::Value config;  ///< The run's options, completed so that they need no other file.
  Blueprint blueprint;
  NamedTensors weights;
  Dictionaries dictionaries;

  /// The original's fine-tuned checkpoints only name their pre-trained model, which has the
  /// architecture. That file is looked for at `origin`, where it was then, and beside this one.
  static StoredModel read(const ModelFiles& files, const std::optional<std::string>& origin = {});

  std::unique_ptr<AvModel> build(Runtime runtime) const;
};

}  // namespace fairtrain::av_hubert
