#include "fairtrain/data/clips/clip_format.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fairtrain/base/log.h"

namespace fairtrain::data {

std::optional<Modalities> Modalities::named(const std::vector<std::string>& names) {
  const auto videos = std::ranges::count(names, "video"),
             audios = std::ranges::count(names, "audio");
  if (names.empty() || videos + audios != std::ssize(names)) return std::nullopt;
  return Modalities{videos > 0, audios > 0};
}

Modalities Modalities::declare(config::Section& section, std::optional<Modalities> fallback) {
  using Names = std::vector<std::string>;
  constexpr const char* kHelp = "The streams to read: video, audio or both.";
  const Names names = fallback ? section.option<Names>("modalities", fallback->names(), kHelp)
                               : section.required<Names>("modalities", kHelp);
  const std::optional<Modalities> chosen = named(names);
  section.require(
      chosen.has_value(), "modalities",
      fmt::format("{} cannot be [{}]", section.path("modalities"), fmt::join(names, ",")),
      "use [video], [audio] or [audio,video]");
  return chosen.value_or(Modalities());
}

std::vector<std::string> Modalities::names() const {
  std::vector<std::string> all;
  if (audio) all.emplace_back("audio");
  if (video) all.emplace_back("video");
  return all;
}

ClipFormat ClipFormat::declare(config::Section& task) {
  using config::in_range;
  ClipFormat format;
  format.modalities = Modalities::declare(task, Modalities());
  const auto rate = task.option<int64_t>("sample_rate", 25, "The video's frames per second.",
                                         config::at_least(1));
  // AV-HuBERT's own default is the audio's rate, which says nothing of the video.
  if (rate != audio::LogFilterBank::kSampleRate) format.frame_rate = static_cast<double>(rate);
  format.crop_size = task.option("image_crop_size", format.crop_size,
                                 "The side of the square that is cut from each frame, in pixels.",
                                 in_range(1, 1024));
  format.pixel_mean = task.option("image_mean", format.pixel_mean,
                                  "Subtracted from grey values, which run from 0 to 1.");
  format.pixel_deviation =
      task.option("image_std", format.pixel_deviation, "Grey values are then divided by this.",
                  config::at_least(1e-6));
  format.stacked_frames = task.option(
      "stack_order_audio", format.stacked_frames,
      "The audio frames of 10 ms that make one row; 4 matches video at 25 frames a second.",
      in_range(1, 100));
  format.normalize =
      task.option("normalize", false, "Bring each row of audio to zero mean and unit variance.");
  return format;
}

void ClipFormat::choose_modalities(Modalities chosen) {
  if ((chosen.video && !modalities.video) || (chosen.audio && !modalities.audio)) {
    log::notice("the model was fine-tuned on {} alone, and may make little of {}",
                modalities.video ? "video" : "audio", modalities.video ? "audio" : "video");
  }
  modalities = chosen;
}

void ClipFormat::describe(config::Value& config) const {
  using config::Value;
  const std::vector<std::string> names = modalities.names();
  config.set("task.modalities", Value(Value::List(names.begin(), names.end())));
  config.set("task.sample_rate", Value(int64_t{std::llround(frame_rate)}));
  config.set("task.image_crop_size", Value(crop_size));
  config.set("task.image_mean", Value(pixel_mean));
  config.set("task.image_std", Value(pixel_deviation));
  config.set("task.stack_order_audio", Value(stacked_frames));
  config.set("task.normalize", Value(normalize));
}

}  // namespace fairtrain::data
