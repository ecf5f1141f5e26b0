#include "fairtrain/data/cuts/cut.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/base/printable.h"

namespace fairtrain::data {
namespace {

using audio::KaldiFilterBank;
using CutJson = nlohmann::json;

/// The object's entry for `key`; nullptr if it is missing or JSON's null.
const CutJson* entry_of(const CutJson& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

template <class T>
T entry_or(const CutJson& object, const char* key, T fallback) {
  const CutJson* entry = entry_of(object, key);
  return entry != nullptr ? entry->get<T>() : fallback;
}

int64_t samples_in(double seconds) {
  constexpr double kMostSeconds = 1e7;
  if (std::abs(seconds) > kMostSeconds)
    throw UserError({.what = fmt::format("a time is {} seconds", seconds)});
  return std::max<int64_t>(std::llround(seconds * KaldiFilterBank::kSampleRate), 0);
}

int64_t frames_in_seconds(double seconds) { return KaldiFilterBank::frames(samples_in(seconds)); }

StoredFeatures parse_features(const CutJson& features, double cut_start) {
  constexpr const char* kComputeThem =
      "compute them with lhotse's Fbank(FbankConfig(num_mel_bins=80))";
  if (const auto kind = entry_or<std::string>(features, "type", "fbank");
      !kind.ends_with("fbank") || kind.starts_with("whisper") || kind.starts_with("librosa")) {
    throw UserError(
        {.what = fmt::format(
             "the features are of the type '{}', and the model takes Kaldi's filter banks",
             printable(shortened(kind))),
         .fix = kComputeThem});
  }
  const auto bins = features.at("num_features").get<int64_t>();
  const double shift = entry_or(features, "frame_shift", 0.01);
  if (bins != KaldiFilterBank::kBins || std::abs(shift - 0.01) > 1e-6) {
    throw UserError(
        {.what = fmt::format(
             "the features have {} values every {} s, and the model takes 80 every 0.01 s", bins,
             shift),
         .fix = kComputeThem});
  }
  return {features.at("storage_type").get<std::string>(),
          features.at("storage_path").get<std::string>(),
          features.at("storage_key").get<std::string>(),
          frames_in_seconds(cut_start - features.at("start").get<double>())};
}

/// Gives `track` its audio, or else says why not.
void parse_recording(const CutJson& cut, const CutJson& recording, Cut::Track& track) {
  const CutJson* named = entry_of(cut, "channel");
  std::vector<int64_t> wanted;
  // A copy of a value would take stack for each level of its nesting.
  if (named != nullptr && named->is_array()) named->get_to(wanted);
  if (named != nullptr && !named->is_array()) wanted.push_back(named->get<int64_t>());
  const bool all_channels = wanted.size() != 1;
  track.audio_obstacle = all_channels ? "its channels are not exactly those of one file"
                                      : "its recording lacks its channel";
  for (const CutJson& source : recording.at("sources")) {
    const auto channels = source.at("channels").get<std::vector<int64_t>>();
    const auto place = all_channels ? channels.end() : std::ranges::find(channels, wanted.front());
    const bool is_whole_file = wanted.empty() ? recording.at("sources").size() == 1
                                              : std::ranges::is_permutation(channels, wanted);
    if (place == channels.end() && !is_whole_file) continue;
    if (const auto type = source.at("type").get<std::string>(); type != "file") {
      track.audio_obstacle =
          fmt::format("its audio is of the type '{}', and no file", shortened(type));
      return;
    }
    CutAudio audio{.file = source.at("source").get<std::string>(),
                   .start_seconds = cut.at("start").get<double>()};
    if (!all_channels && channels.size() > 1) audio.channel = place - channels.begin();
    const CutJson none = CutJson::array(), *transforms = entry_of(recording, "transforms");
    for (const CutJson& transform : transforms != nullptr ? *transforms : none) {
      const auto name = transform.at("name").get<std::string>();
      if (name == "Resample") continue;
      if (name == "Speed" || name == "Volume")
        (name == "Speed" ? audio.speed : audio.gain) *=
            transform.at("kwargs").at("factor").get<double>();
      if ((name == "Speed" && audio.speed >= 0.1 && audio.speed <= 10) || name == "Volume")
        continue;
      track.audio_obstacle =
          fmt::format("fairtrain cannot make its transform '{}'", shortened(name));
      return;
    }
    track.audio = std::move(audio);
    return;
  }
}

/// Adds a cut that is no mix to `whole`, `offset` seconds into it.
Cut::Track& add_track(const CutJson& cut, double offset, Cut& whole) {
  if (cut.contains("tracks")) throw UserError({.what = "a mix is itself a track of a mix"});
  const auto duration = cut.at("duration").get<double>();
  Cut::Track& track = whole.tracks.emplace_back(
      Cut::Track{.samples = samples_in(duration), .first_frame = frames_in_seconds(offset)});
  whole.samples = std::max(whole.samples, samples_in(offset + duration));
  if (const CutJson* value = entry_of(cut, "feat_value")) {
    track.padding = value->get<float>();
    return track;
  }
  if (const CutJson* features = entry_of(cut, "features"))
    track.features = parse_features(*features, cut.at("start").get<double>());
  track.audio_obstacle = "it names no recording";
  if (const CutJson* recording = entry_of(cut, "recording"))
    parse_recording(cut, *recording, track);

  for (const CutJson& supervision : cut.at("supervisions")) {
    const CutJson* text = entry_of(supervision, "text");
    if (text == nullptr) continue;
    whole.text = (whole.text ? *whole.text + ' ' : "") + text->get<std::string>();
    whole.frames =
        std::max(whole.frames, frames_in_seconds(offset + supervision.at("start").get<double>() +
                                                 supervision.at("duration").get<double>()));
    const CutJson* speaker = entry_of(supervision, "speaker");
    if (speaker != nullptr && speaker->is_primitive())
      whole.speaker = speaker->is_string() ? speaker->get<std::string>() : speaker->dump();
  }
  return track;
}

Cut parse_cut(const CutJson& json) {
  if (!json.contains("supervisions") && !json.contains("tracks") && !json.contains("feat_value")) {
    throw UserError({.what = "this is not one of lhotse's cuts",
                     .fix = "name a manifest of cuts. fairtrain-prepare reads those of recordings "
                            "and supervisions"});
  }
  Cut cut{.id = json.at("id").get<std::string>(), .mixed = json.contains("tracks")};
  if (!cut.mixed) add_track(json, 0, cut);
  const CutJson none = CutJson::array();
  for (const CutJson& part : cut.mixed ? json.at("tracks") : none) {
    if (entry_or(part, "mute", false)) continue;
    Cut::Track& track = add_track(part.at("cut"), entry_or(part, "offset", 0.0), cut);
    if (const CutJson* snr = entry_of(part, "snr")) track.snr = snr->get<double>();
    track.is_reference = entry_or(part, "is_snr_reference", false);
  }
  const int64_t all = KaldiFilterBank::frames(cut.samples);
  cut.frames = cut.text ? std::min(cut.frames, all) : all;
  return cut;
}

}  // namespace

Cut Cut::parse(std::string_view json) {
  try {
    return parse_cut(CutJson::parse(json));
  } catch (const CutJson::exception& error) {
    throw UserError({.what = fmt::format("this is not a cut as lhotse writes it: {}",
                                         printable(shortened(error.what()))),
                     .fix = "a manifest has one JSON object on each line, in UTF-8, whose times "
                            "and counts are numbers; 'lhotse copy' converts other forms"});
  }
}

}  // namespace fairtrain::data
