#include "fairtrain/prepare/clips.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/data/clips/clip_files.h"
#include "fairtrain/data/parallel.h"

namespace fairtrain::prepare {
namespace {

struct DecodedClip {
  data::ClipHeaders headers;
  std::optional<Omission> omission;
  std::optional<Omission> lack_of_sound;
};

DecodedClip decode_clip(const Utterance& clip, int64_t frame_rate) {
  DecodedClip decoded;
  if (clip.segment)
    return {.omission = omission_of_file("a part of a longer video", clip,
                                         "cut each utterance into a file of its own")};
  data::ClipFormat format{.modalities = {.audio = false},
                          .frame_rate = static_cast<double>(frame_rate)};
  try {
    decoded.headers = data::ClipHeaders::read({clip.audio, clip.sound}, format, /*decode=*/true);
  } catch (const UserError& error) {
    return {.omission = omission_of_file("unusable video", clip, error.problems().front().what)};
  }
  if (const std::string doubt = decoded.headers.doubt_framing(format); !doubt.empty()) {
    return {.omission = omission_of_file("a video of more than a mouth", clip,
                                         fmt::format("{}; {}", doubt, data::kCropMouths))};
  }
  format.modalities = {.video = false};
  try {
    decoded.headers.sound =
        data::ClipHeaders::read({clip.audio, clip.sound}, format, /*decode=*/true).sound;
  } catch (const UserError& error) {
    decoded.lack_of_sound =
        omission_of_file("unreadable audio", clip, error.problems().front().what);
  }
  if (const std::string other =
          decoded.headers.compare_sound(decoded.headers.video.value().seconds());
      !other.empty()) {
    decoded.omission = omission_of_file("audio of another length", clip, other);
  }
  return decoded;
}

}  // namespace

audio::Header silence_of(double seconds) {
  constexpr int64_t kRate = audio::LogFilterBank::kSampleRate;
  return {std::llround(seconds * kRate), kRate, 1};
}

void find_clip_files(Corpus& corpus) {
  for (Utterance& clip : corpus.utterances) {
    data::ClipFiles files = data::ClipFiles::around(clip.audio);
    clip.audio = std::move(files.video);
    clip.sound = std::move(files.audio);
  }
}

void decode_clips(Corpus& corpus, Progress& progress, int64_t frame_rate) {
  std::vector<Utterance>& all = corpus.utterances;
  std::vector<DecodedClip> decoded(all.size());
  data::visit_in_parallel(std::ssize(all), [&](int64_t i) {
    decoded[i] = decode_clip(all[i], frame_rate);
    progress.advance();
  });
  data::PictureSizes sizes;
  int64_t more_with_sound = 0;
  for (const DecodedClip& clip : decoded) {
    sizes.count(clip.headers);
    if (clip.headers.video) more_with_sound += clip.headers.sound ? 1 : -1;
  }
  if (more_with_sound < 0)
    log::notice("most of the videos have no sound, so the manifests list none");

  std::vector<std::optional<Omission>> verdicts;
  for (size_t i = 0; i < all.size(); ++i) {
    const data::ClipHeaders& headers = decoded[i].headers;
    std::optional<Omission>& verdict = verdicts.emplace_back(decoded[i].omission);
    if (const std::string other = sizes.compare(headers); !other.empty())
      verdict = omission_of_file("a video of another size", all[i], other);
    if (!verdict && more_with_sound >= 0) verdict = decoded[i].lack_of_sound;
    if (verdict || !headers.video) continue;
    all[i].frames = headers.video->frames;
    all[i].header = headers.sound.value_or(silence_of(headers.video->seconds()));
    if (more_with_sound < 0) all[i].sound.clear();
  }
  corpus.omit(std::move(verdicts));
}

}  // namespace fairtrain::prepare
