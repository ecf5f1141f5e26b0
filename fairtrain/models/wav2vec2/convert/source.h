#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/core/catalog.h"
#include "fairtrain/models/wav2vec2/convert/pretrained.h"
#include "fairtrain/models/wav2vec2/model_shape.h"

/// What a run's model starts from: the run's own checkpoint, model.w2v_path, or nothing.
namespace fairtrain::wav2vec2 {

struct SourceOptions {
  Variant variant;
  std::string shape_group;  ///< The group whose keys state the architecture.
  std::optional<std::string> path;
  bool shape_only;
  Architecture architecture;
  std::vector<std::string> stated_keys;  ///< The architecture's keys that the user set.
  std::optional<bool> normalize;
  int64_t sample_rate;

  static SourceOptions declare(const config::Reader& reader, Variant variant,
                               const std::string& shape_group);
};

/// Throws UserError if the options contradict the source's shape or sample rate.
std::optional<Pretrained> find_source(const SourceOptions& options, const StartingPoint* start);

/// The model's shape: the source's if there is one, and otherwise the one in the options. Throws
/// UserError if task.normalize contradicts a source that is not Hugging Face's.
ModelShape choose_shape(const SourceOptions& options, const std::optional<Pretrained>& source);

/// Throws the UserError for resuming a run that trained another kind of model.
[[noreturn]] void refuse_other_model(const Pretrained& stored);

/// Whether the model starts from the source's weights. Logs it for a new run.
bool takes_weights(const std::optional<Pretrained>& source, const SourceOptions& options,
                   const StartingPoint* start);

/// Tells the user why fine-tuning starts from a random encoder, when takes_weights() is false.
void notice_random_encoder(const std::optional<Pretrained>& source, const ModelShape& shape);

}  // namespace fairtrain::wav2vec2
