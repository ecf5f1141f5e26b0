#include "fairtrain/units/frame_features.h"

#include "fairtrain/models/wav2vec2/convert/transfer.h"
#include "fairtrain/units/mfcc.h"

namespace fairtrain::app {

FrameFeatures FrameFeatures::mfcc(at::Device device) {
  using ops::Mfcc;
  return {.name = "MFCCs",
          .input = {.sample_rate = Mfcc::kSampleRate, .frames = Mfcc::frames},
          .width = Mfcc::kWidth,
          .frames_per_second = static_cast<double>(Mfcc::kSampleRate) / Mfcc::kHop,
          .compute = [mfcc = Mfcc(device)](const Batch& batch) {
            return mfcc(batch.stream(kAudio).values[0]);
          }};
}

FrameFeatures FrameFeatures::layer_of(const std::filesystem::path& model, int64_t layer,
                                      at::Device device) {
  const models::Pretrained source = models::read_pretrained(model);
  const models::ModelShape shape = models::shape_of(source);
  const models::Architecture& architecture = shape.encoder.architecture;
  if (layer < 0 || layer > architecture.transformer.layers) {
    throw UserError({.what = fmt::format("there is no layer {}", layer),
                     .where = source.source,
                     .fix = fmt::format("give --layer from 1 to {}, or 0 for the first one's input",
                                        architecture.transformer.layers)});
  }
  const auto parameters = std::make_shared<Parameters>(Runtime{device});
  const auto encoder = std::make_shared<models::Encoder>(parameters->root(), shape.encoder,
                                                         models::EncoderOptions{});
  NamedTensors weights;
  for (const Parameters::Entry& entry : parameters->entries()) {
    if (entry.name == "mask_emb") continue;
    weights[entry.name] = models::stored_weight(source, entry.name, entry.shape);
  }
  parameters->allocate(weights, RandomKey(0));
  return {
      .name = fmt::format("layer {}", layer),
      .input = shape.audio_input(),
      .width = architecture.transformer.width,
      .frames_per_second = static_cast<double>(shape.sample_rate) / architecture.convolutions.hop(),
      .compute = [parameters, encoder, layer](const Batch& batch) {
        return encoder->layer_output(batch, layer).values;
      }};
}

}  // namespace fairtrain::app
