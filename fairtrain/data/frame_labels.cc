#include "fairtrain/data/frame_labels.h"

#include <cmath>
#include <numeric>

#include "fairtrain/base/error.h"

namespace fairtrain::data {
namespace {

constexpr double kToleranceSeconds = 0.1;

bool fit_at(double rate, double labels, double seconds) {
  return std::abs(labels / rate - seconds) <= kToleranceSeconds;
}

/// The integer label rate that explains the label counts. A front end loses a few frames at an
/// utterance's ends, so this is the slope of a fitted line, if the durations vary enough to give
/// one.
double measure_rate(std::span<const double> counts, std::span<const double> seconds) {
  const auto mean = [](std::span<const double> values) {
    return std::reduce(values.begin(), values.end()) / values.size();
  };
  const double mean_count = mean(counts), mean_seconds = mean(seconds);
  double covariance = 0, variance = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    covariance += (counts[i] - mean_count) * (seconds[i] - mean_seconds);
    variance += (seconds[i] - mean_seconds) * (seconds[i] - mean_seconds);
  }
  constexpr double kEnoughVariance = 1;
  return std::round(variance >= kEnoughVariance ? covariance / variance
                                                : (mean_count + 1) / mean_seconds);
}

}  // namespace

double declare_label_rate(config::Section& task) {
  return task.option("label_rate", -1.0,
                     "Frame labels per second of audio. Pre-training needs it.");
}

double declare_label_rate(const config::Reader& reader) {
  config::Section model = reader.section("model");
  config::Section task = reader.section("task");
  const double rate = declare_label_rate(task);
  const auto stated = model.optional<double>("label_rate", "As task.label_rate, its default.");
  model.require(
      rate <= 0 || stated.value_or(rate) == rate, "label_rate",
      fmt::format("model.label_rate is {}, but task.label_rate is {}", stated.value_or(rate), rate),
      "give both the same value, or write 'label_rate: ${model.label_rate}' under task");
  return rate;
}

FrameLabels::FrameLabels(const std::filesystem::path& file, const Manifest& manifest,
                         text::Dictionary dictionary, double rate)
    : file_(file), lines_(file, manifest, std::move(dictionary)), rate_(rate) {}

bool FrameLabels::fit(int64_t labels, double seconds) const {
  return labels > 0 && fit_at(rate_, labels, seconds);
}

void FrameLabels::audit(std::span<const int64_t> rows, std::span<const double> seconds) const {
  if (rows.empty()) return;
  std::vector<double> counts;
  lines_.audit(rows, [&](std::span<const int32_t> labels) { counts.push_back(labels.size()); });
  const auto misfits = [&](double tried) {
    std::vector<size_t> found;
    for (size_t i = 0; i < counts.size(); ++i) {
      if (!fit_at(tried, counts[i], seconds[i])) found.push_back(i);
    }
    return found;
  };
  const auto few = [&](const std::vector<size_t>& some) {
    return 100 * some.size() <= rows.size();
  };
  const double rate = rate_ > 0 ? rate_ : measure_rate(counts, seconds);
  const std::vector<size_t> wrong = misfits(rate);
  if (few(wrong)) return;

  if (const double measured = measure_rate(counts, seconds); few(misfits(measured))) {
    throw UserError(
        {.what = fmt::format("the label rate is set to {}, but this file has {} labels per second",
                             rate_, measured),
         .where = file_.string(),
         .fix = fmt::format("set model.label_rate={0} task.label_rate={0}", measured)});
  }
  const size_t first = wrong.front();
  throw UserError(
      {.what = fmt::format("{} of {} lines do not last as long as their audio at {} labels per "
                           "second, and no other rate fits; this one has {} labels for {:.2f} s",
                           wrong.size(), rows.size(), rate, counts[first], seconds[first]),
       .where = fmt::format("{}:{}", file_.string(), rows[first] + 1),
       .fix = "make the labels from this very manifest, with fairtrain-units; if task.del_silence "
              "is on, give that --del-silence"});
}

}  // namespace fairtrain::data
