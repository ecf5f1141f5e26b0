#include "fairtrain/tasks/clips/clip_batch.h"

#include <algorithm>
#include <cmath>

#include "fairtrain/core/upload.h"

namespace fairtrain::tasks {

Batch pad_clips(std::vector<int64_t> ids, std::span<const data::Clip> clips,
                const data::ClipFormat& format, at::Device device) {
  std::vector<int64_t> lengths;
  for (const data::Clip& clip : clips) lengths.push_back(clip.frames);
  const auto pad = [&]<class T>(std::vector<T> data::Clip::* stream, std::vector<int64_t> shape) {
    shape.insert(shape.begin(), {std::ssize(clips), std::ranges::max(lengths)});
    const at::Tensor values = staging_tensor(shape, c10::CppTypeToScalarType<T>::value, device);
    T* row = values.data_ptr<T>();
    for (const data::Clip& clip : clips) {
      std::fill(std::ranges::copy(clip.*stream, row).out, row + values.stride(0), T{0});
      row += values.stride(0);
    }
    return Padded{values, lengths};
  };
  Batch batch{.ids = std::move(ids)};
  if (format.modalities.video)
    batch.streams.emplace(kVideo, pad(&data::Clip::video, {format.crop_size, format.crop_size}));
  if (format.modalities.audio)
    batch.streams.emplace(kAudioRows, pad(&data::Clip::audio, {format.audio_width()}));
  return batch;
}

void crop_frame_labels(std::span<std::vector<int32_t>> rows, std::span<const int64_t> starts,
                       int64_t frames, double labels_per_frame, bool padded) {
  int64_t kept = std::llrint(static_cast<double>(frames) * labels_per_frame);
  for (size_t i = 0; i < rows.size(); ++i) {
    const int64_t first = std::min<int64_t>(
        std::llrint(static_cast<double>(starts[i]) * labels_per_frame), std::ssize(rows[i]) - 1);
    rows[i].erase(rows[i].begin(), rows[i].begin() + first);
    if (!padded) kept = std::min(kept, std::ssize(rows[i]));
  }
  for (std::vector<int32_t>& row : rows) row.resize(std::min(kept, std::ssize(row)));
}

}  // namespace fairtrain::tasks
