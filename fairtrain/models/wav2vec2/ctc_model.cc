#include "fairtrain/models/wav2vec2/ctc_model.h"

namespace fairtrain::models {

CtcOptions CtcOptions::declare(const config::Reader& reader) {
  config::Section model = reader.section("model");
  return {
      .encoder = EncoderOptions::declare(reader, EncoderOptions::Stage::kFineTuning),
      .final_dropout = model.option("final_dropout", 0.0, "Dropout before the output layer.",
                                    config::in_range(0, 1)),
      .frozen_updates = model.option<int64_t>(
          "freeze_finetune_updates", 0, "Updates at the start that train the output layer alone.",
          config::at_least(0)),
  };
}

CtcModel::CtcModel(Runtime runtime, const CtcShape& shape, const CtcOptions& options)
    : Model(runtime),
      shape_(shape),
      final_dropout_(options.final_dropout),
      encoder_(parameters().root().child(kEncoderName).frozen_until(options.frozen_updates),
               shape.encoder, options.encoder) {
  const int64_t width = shape.encoder.architecture.transformer.width;
  head_ = nn::Linear::make(parameters().root().child(kHeadName), width, shape.symbols,
                           nn::xavier_uniform(width, shape.symbols));
}

Packed CtcModel::classify_frames(const Batch& batch, const Step& step) const {
  Packed frames = encoder_(batch, step);
  frames.values = head_(nn::dropout(frames.values, final_dropout_, step));
  step.inspect("proj", frames.values);
  return frames;
}

AudioInput CtcModel::audio_input() const {
  return {.sample_rate = shape_.sample_rate,
          .normalize = shape_.normalize,
          .frames = [stack = shape_.encoder.architecture.convolutions](int64_t samples) {
            return stack.frames(samples);
          }};
}

ActivationBytes CtcModel::activation_bytes(const std::vector<int64_t>& lengths,
                                           int64_t longest) const {
  // CTC pads to the longest utterance, in fp32. It keeps the scores and their gradient, and a table
  // of paths each way, which speech of one letter in three frames fills to 2/3 frames x frames.
  const int64_t frames = shape_.encoder.architecture.convolutions.frames(longest);
  const int64_t loss =
      std::ssize(lengths) * frames * (4 * shape_.symbols + 4 * frames / 3) * int64_t{sizeof(float)};
  return encoder_.activation_bytes(lengths, longest) + loss;
}

void CtcModel::describe(config::Value& config) const {
  config.set("model.w2v_args.model", shape_.encoder.architecture.to_config());
  config.set(kFromHuggingFaceKey, config::Value(shape_.from_hugging_face));
  config.set("task.normalize", config::Value(shape_.normalize));
  config.set("task.sample_rate", config::Value(shape_.sample_rate));
}

std::string ctc_model_name(Family family) {
  return family == Family::kHubert ? "hubert_ctc" : "wav2vec_ctc";
}

}  // namespace fairtrain::models
