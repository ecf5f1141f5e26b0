#include "fairtrain/units/feature_reader.h"

#include <algorithm>
#include <deque>
#include <future>
#include <numeric>

#include <ATen/ops/empty.h>
#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/tasks/audio/waveforms.h"
#include "fairtrain/units/kmeans.h"

namespace fairtrain::units {

FeatureReader::FeatureReader(const std::filesystem::path& manifest, const FrameFeatures& features,
                             at::Device device, bool skip_unreadable)
    : manifest_(data::Manifest::read(manifest)),
      features_(features),
      device_(device),
      skip_unreadable_(skip_unreadable) {
  manifest_.audit(features.input.sample_rate,
                  {.skip_unreadable = skip_unreadable, .skip_option = "--skip-unreadable"});
}

std::vector<int64_t> FeatureReader::all_rows() const {
  std::vector<int64_t> rows(manifest_.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

void FeatureReader::read(const std::vector<int64_t>& rows,
                         const std::function<bool(const at::Tensor&)>& visit) const {
  const auto load = [this](int64_t row) {
    try {
      return tasks::read_waveform(manifest_.audio_path(row), features_.input);
    } catch (const UserError& error) {
      if (!skip_unreadable_) throw;
      log::notice("{} gets no labels: {}", manifest_.where(row), error.problems().front().what);
      return std::vector<float>();
    }
  };
  constexpr size_t kAhead = 8;
  std::deque<std::future<std::vector<float>>> ahead;
  for (size_t done = 0; done < rows.size(); ++done, ahead.pop_front()) {
    while (ahead.size() < std::min(kAhead, rows.size() - done)) {
      ahead.push_back(std::async(std::launch::async, load, rows[done + ahead.size()]));
    }
    const std::vector<float> samples = ahead.front().get();
    at::Tensor frames = at::empty({0, features_.width}, device_);
    if (features_.input.frames(std::ssize(samples)) > 0) {
      Batch batch{.ids = {rows[done]}};
      batch.streams.emplace(kAudio, tasks::pad_waveforms({&samples, 1}, device_));
      frames = features_.compute(batch.to(device_));
    }
    if (!frames.isfinite().all().item<bool>()) {
      throw UserError({.what = fmt::format("the features, {}, are not finite", features_.name),
                       .where = manifest_.where(rows[done]),
                       .fix = "use a model whose training has not diverged"});
    }
    if (!visit(frames)) return;
  }
}

at::Tensor FeatureReader::sample(int64_t most_frames, RandomKey key) const {
  int64_t all_frames = 0;
  for (const int64_t samples : manifest_.all_samples())
    all_frames += features_.input.frames(samples);
  const at::Tensor points =
      at::empty({std::min(most_frames, all_frames), features_.width}, device_);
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
