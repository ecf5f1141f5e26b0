#include "fairtrain/units/frame_features.h"

#include "fairtrain/capabilities/clip_model.h"
#include "fairtrain/capabilities/frame_encoder.h"
#include "fairtrain/units/mfcc.h"

namespace fairtrain::units {

FrameFeatures FrameFeatures::mfcc(at::Device device) {
  return {.name = "MFCCs",
          .input = {.sample_rate = Mfcc::kSampleRate, .frames = Mfcc::frames, .hop = Mfcc::kHop},
          .width = Mfcc::kWidth,
          .frames_per_second = static_cast<double>(Mfcc::kSampleRate) / Mfcc::kHop,
          .compute = [mfcc = Mfcc(device)](const Batch& batch) {
            return mfcc(batch.stream(kAudio).values[0]);
          }};
}

FrameFeatures FrameFeatures::layer_of(const FoundModel& model, int64_t layer, at::Device device) {
  const std::shared_ptr<const Model> loaded =
      model.load({.runtime = {device}, .part = LoadRequest::Part::kEncoder}).model;
  const auto& encoder = require_capability<FrameEncoder>(*loaded, "--model");
  const auto* reader = dynamic_cast<const ClipModel*>(loaded.get());
  const AudioInput input = reader != nullptr
                               ? AudioInput()
                               : require_capability<AudioModel>(*loaded, "--model").audio_input();
  if (layer < 0 || layer > encoder.layers()) {
    throw UserError({.what = fmt::format("there is no layer {}", layer),
                     .where = model.files.source,
                     .fix = fmt::format("give --layer from 1 to {}, or 0 for the first one's input",
                                        encoder.layers())});
  }
  return {.name = fmt::format("layer {}", layer),
          .input = input,
          .clips = reader != nullptr ? std::optional(reader->clip_format()) : std::nullopt,
          .width = encoder.width(),
          .frames_per_second = reader != nullptr
                                   ? reader->clip_format().rows_per_second()
                                   : static_cast<double>(input.sample_rate) / input.hop,
          .compute = [loaded, &encoder, layer](const Batch& batch) {
            return encoder.layer_output(batch, layer).values;
          }};
}

}  // namespace fairtrain::units
