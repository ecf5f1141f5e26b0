#include "fairtrain/units/frame_features.h"

#include "fairtrain/capabilities/clip_model.h"
#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/capabilities/frame_encoder.h"
#include "fairtrain/core/upload.h"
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

namespace {

/// Fills in the input's format and the frame rate of `features`, which follow from `model`.
FrameFeatures with_input_of(const Model& model, FrameFeatures features) {
  if (const auto* reader = dynamic_cast<const ClipModel*>(&model)) {
    features.clips = reader->clip_format();
    features.frames_per_second = reader->clip_format().rows_per_second();
  } else {
    features.input = require_capability<AudioModel>(model, "this command").audio_input();
    features.frames_per_second =
        static_cast<double>(features.input.sample_rate) / static_cast<double>(features.input.hop);
  }
  return features;
}

}  // namespace

FrameFeatures FrameFeatures::layer_of(const FoundModel& model, int64_t layer, Runtime runtime) {
  const std::shared_ptr<const Model> loaded =
      model.load({.runtime = runtime, .part = LoadRequest::Part::kEncoder}).model;
  const auto& encoder = require_capability<FrameEncoder>(*loaded, "--layer");
  if (layer < 0 || layer > encoder.layers()) {
    throw UserError({.what = fmt::format("there is no layer {}", layer),
                     .where = model.files.source,
                     .fix = fmt::format("give --layer from 1 to {}, or 0 for the first one's input",
                                        encoder.layers())});
  }
  return with_input_of(*loaded, {.name = fmt::format("layer {}", layer),
                                 .width = encoder.width(),
                                 .compute = [loaded, &encoder, layer](const Batch& batch) {
                                   return encoder.layer_output(batch, layer).values.to(at::kFloat);
                                 }});
}

FrameFeatures FrameFeatures::logits_of(const FoundModel& model, Runtime runtime) {
  LoadedModel whole = model.load({.runtime = runtime});
  const std::shared_ptr<const Model> loaded = std::move(whole.model);
  const auto* classifier = dynamic_cast<const FrameClassifier*>(loaded.get());
  if (classifier == nullptr)
    throw UserError({"this model has no logits for each frame", model.files.source,
                     "name a CTC model, or give --layer a number"});
  const at::Tensor order =
      whole.file_order.empty() ? at::Tensor() : upload(whole.file_order, runtime.device);
  return with_input_of(
      *loaded,
      {.name = "logits",
       .width = order.defined() ? order.numel() : whole.dictionaries.find(kTarget)->second.size(),
       .compute = [loaded, classifier, order](const Batch& batch) {
         const at::Tensor logits =
             classifier->classify_frames(Pass::over(batch), {std::string(kTarget)})
                 .front()
                 .values.to(at::kFloat);
         return order.defined() ? logits.index_select(1, order) : logits;
       }});
}

}  // namespace fairtrain::units
