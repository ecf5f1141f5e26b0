#include "fairtrain/app/recording_features.h"

#include <cmath>

#include <c10/core/GradMode.h>

#include "fairtrain/base/strings.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/inference/recording_pieces.h"
#include "fairtrain/tasks/audio/waveforms.h"

namespace fairtrain::app {

void FeatureFlags::declare(CommandLine& line) {
  constexpr auto kRequired = CommandLine::Need::kRequired;
  line.option("model", model, inference::kModelHelp, kRequired);
  line.option("--layer", layer, "A layer, counted from 1; 0 for the first one's input; or logits.",
              kRequired);
  line.option("--window-seconds", window_seconds,
              "Longer audio goes through in overlapping windows of this length; default 40.");
  line.flag("--cpu", cpu, inference::kCpuHelp);
  line.flag("--half", half, inference::kHalfHelp);
}

void FeatureFlags::validate() const {
  const double depth = parse_finite(layer).value_or(-1);
  if (layer != "logits" && (depth < 0 || depth > 1e6 || depth != std::floor(depth))) {
    throw UserError(
        {.what = fmt::format("--layer is {}", layer), .fix = "give a layer's number, or logits"});
  }
  if (!(window_seconds >= 1 && window_seconds <= 86400)) {
    throw UserError({.what = fmt::format("--window-seconds is {}", window_seconds),
                     .fix = "give a number from 1 to 86400"});
  }
}

RecordingFeatures::RecordingFeatures(const FeatureFlags& flags, const Catalog& catalog)
    : runtime_(inference::choose_runtime(flags.cpu, flags.half)),
      window_seconds_(flags.window_seconds) {
  configure_libtorch();
  const FoundModel model = catalog.find_model(flags.model);
  const std::optional<double> depth = parse_finite(flags.layer);
  frames_ = depth ? units::FrameFeatures::layer_of(model, static_cast<int64_t>(*depth), runtime_)
                  : units::FrameFeatures::logits_of(model, runtime_);
}

void RecordingFeatures::for_each_stretch(const std::filesystem::path& recording,
                                         const std::function<void(const at::Tensor&)>& take) const {
  const c10::NoGradGuard no_gradients;
  const at::Device device = runtime_.device;
  const auto hand_over = [&](const at::Tensor& rows) {
    const at::Tensor host = rows.cpu().contiguous();
    if (!host.isfinite().all().item<bool>()) throw inference::output_not_finite(recording);
    take(host);
  };
  if (frames_.clips) {
    inference::cut_clip(
        data::ClipFiles::around(recording), *frames_.clips, window_seconds_,
        [&](const inference::Piece& piece) { hand_over(frames_.compute(piece.input.to(device))); });
    return;
  }
  const int64_t samples =
      std::llround(window_seconds_ * static_cast<double>(frames_.input.sample_rate));
  inference::for_each_window(
      frames_.input, recording, samples, [&](const inference::Window& window) {
        const Batch batch{
            {0}, {{std::string(kAudio), tasks::pad_waveforms({&window.samples, 1}, device)}}};
        hand_over(frames_.compute(batch.to(device)).narrow(0, window.first_kept, window.kept));
      });
}

}  // namespace fairtrain::app
