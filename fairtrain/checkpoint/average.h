#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "fairtrain/checkpoint/format.h"
#include "fairtrain/checkpoint/model_files.h"

namespace fairtrain::checkpoint {

/// What a fairtrain checkpoint needs for its model to run, with no state of a run.
struct BareModel {
  /// Properties of a model, each as a name and a readable value.
  using Facts = std::vector<std::pair<std::string, std::string>>;

  Node::Dict weights;
  Node config;
  Node::Dict dictionaries;  ///< By stream, the list of its symbols.
  /// What models must share to be averaged, beside their dictionaries and their weights' shapes.
  /// The most telling fact comes first.
  Facts facts;
  Attachments attachments;

  /// Reads a fairtrain checkpoint, whose facts are the options of the `model` group. Throws
  /// UserError for any other program's files.
  static BareModel of_own_checkpoint(const ModelFiles& files);
};

/// A checkpoint whose weights are the mean of the models', which are read one at a time. Integer
/// tensors are copied from the first model. Throws UserError, naming what differs, unless all are
/// alike.
Node average_models(const std::vector<std::filesystem::path>& paths,
                    const std::function<BareModel(const std::filesystem::path&)>& read);

}  // namespace fairtrain::checkpoint
