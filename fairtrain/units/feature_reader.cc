#include "fairtrain/units/feature_reader.h"

#include <algorithm>
#include <deque>
#include <future>
#include <numeric>

#include <ATen/ops/empty.h>
#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/data/clips/clip_audit.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/tasks/audio/waveforms.h"
#include "fairtrain/tasks/clips/clip_batch.h"
#include "fairtrain/units/kmeans.h"

namespace fairtrain::units {

FeatureReader::FeatureReader(const std::filesystem::path& manifest, const FrameFeatures& features,
                             at::Device device, bool skip_unreadable)
    : manifest_(data::Manifest::read(manifest)),
      features_(features),
      device_(device),
      skip_unreadable_(skip_unreadable) {
  const data::AuditRules rules{.skip_unreadable = skip_unreadable,
                               .skip_option = "--skip-unreadable"};
  if (const auto& format = features.clips) {
    data::require_clips(manifest_);
    for (const int64_t frames : data::audit_clips(manifest_, all_rows(), *format, rules).frames) {
      frames_ += std::llround(static_cast<double>(frames) * format->rows_per_second() /
                              format->frame_rate);
    }
    return;
  }
  manifest_.audit(features.input.sample_rate, rules);
  for (const int64_t samples : manifest_.all_samples()) frames_ += features.input.frames(samples);
}

Batch FeatureReader::load(int64_t row) const {
  if (const auto& format = features_.clips) {
    const data::Clip clip = data::read_clip(data::ClipFiles::in(manifest_, row), *format);
    return tasks::pad_clips({row}, {&clip, 1}, *format, device_);
  }
  const std::vector<float> samples =
      tasks::read_waveform(manifest_.audio_path(row), features_.input);
  if (features_.input.frames(std::ssize(samples)) == 0) return {};
  return {{row}, {{std::string(kAudio), tasks::pad_waveforms({&samples, 1}, device_)}}};
}

std::vector<int64_t> FeatureReader::all_rows() const {
  std::vector<int64_t> rows(manifest_.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

void FeatureReader::read(const std::vector<int64_t>& rows,
                         const std::function<bool(const at::Tensor&)>& visit) const {
  const auto load_or_skip = [this](int64_t row) {
    try {
      return load(row);
    } catch (const UserError& error) {
      if (!skip_unreadable_) throw;
      log::notice("{} gets no labels: {}", manifest_.where(row), error.problems().front().what);
      return Batch();
    }
  };
  constexpr size_t kAhead = 8;
  std::deque<std::future<Batch>> ahead;
  for (size_t done = 0; done < rows.size(); ++done, ahead.pop_front()) {
    while (ahead.size() < std::min(kAhead, rows.size() - done)) {
      ahead.push_back(std::async(std::launch::async, load_or_skip, rows[done + ahead.size()]));
    }
    const Batch batch = ahead.front().get();
    const at::Tensor frames = batch.size() > 0 ? features_.compute(batch.to(device_))
                                               : at::empty({0, features_.width}, device_);
    if (!frames.isfinite().all().item<bool>()) {
      throw UserError({.what = fmt::format("the features, {}, are not finite", features_.name),
                       .where = manifest_.where(rows[done]),
                       .fix = "use a model whose training has not diverged"});
    }
    if (!visit(frames)) return;
  }
}

at::Tensor FeatureReader::sample(int64_t most_frames, RandomKey key) const {
  const at::Tensor points = at::empty({std::min(most_frames, frames_), features_.width}, device_);
  std::vector<int64_t> rows = all_rows();
  Random(key).shuffle(std::span(rows));

  report::ProgressBar bar;
  int64_t filled = 0;
  read(rows, [&](const at::Tensor& frames) {
    const int64_t count = std::min(frames.size(0), points.size(0) - filled);
    points.narrow(0, filled, count).copy_(frames.narrow(0, 0, count));
    filled += count;
    bar.show("sampling", static_cast<double>(filled) / std::max<int64_t>(points.size(0), 1));
    return filled < points.size(0);
  });
  return points.narrow(0, 0, filled);
}

FeatureReader::Labelled FeatureReader::label(const at::Tensor& centroids,
                                             std::ostream& lines) const {
  Labelled labelled{.counts = std::vector<int64_t>(centroids.size(0))};
  report::ProgressBar bar;
  double done = 0;
  read(all_rows(), [&](const at::Tensor& frames) {
    const Nearest nearest = nearest_centroids(frames, centroids);
    const at::Tensor host = nearest.centroids.cpu();
    const std::span units(host.const_data_ptr<int64_t>(), host.numel());
    lines << fmt::format("{}\n", fmt::join(units, " "));
    for (const int64_t unit : units) ++labelled.counts[unit];
    labelled.frames += std::ssize(units);
    labelled.squared_error += nearest.distances.sum().item<double>();
    bar.show(manifest_.file().stem(), ++done / manifest_.size());
    return lines.good();
  });
  return labelled;
}

}  // namespace fairtrain::units
