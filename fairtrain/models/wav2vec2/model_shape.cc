#include "fairtrain/models/wav2vec2/model_shape.h"

namespace fairtrain::wav2vec2 {

AudioInput ModelShape::audio_input() const {
  return {
      .sample_rate = sample_rate,
      .normalize = normalize,
      .frames = [architecture = encoder.architecture](
                    int64_t samples) { return architecture.output_frames(samples); },
      .hop = encoder.architecture.convolutions.hop() * encoder.architecture.length_adapter.hop(),
      .drop_silence = drop_silence};
}

void ModelShape::describe(config::Value& config, std::string_view group) const {
  config.put_all(group, encoder.architecture.to_config());
  config.set(kFromHuggingFaceKey, config::Value(from_hugging_face));
  if (started_from) config.set(kStartedFromKey, config::Value(pre_training_name(*started_from)));
  config.set("task.normalize", config::Value(normalize));
  config.set("task.sample_rate", config::Value(sample_rate));
}

}  // namespace fairtrain::wav2vec2
