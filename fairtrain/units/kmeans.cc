#include "fairtrain/units/kmeans.h"

#include <algorithm>
#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/searchsorted.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::units {
namespace {

constexpr int64_t kBatchPoints = 10'000;
constexpr int64_t kSteps = 400;
/// A centroid is a running mean of its points. For the first half of the steps, earlier batches
/// fade from it quickly, so that it travels; then slowly, so that it settles.
constexpr double kEarlyFading = 0.5;
constexpr double kLateFading = 0.98;

at::Tensor squared_distances(const at::Tensor& points, const at::Tensor& centroids) {
  return centroids.square()
      .sum(1)
      .addmm(points, centroids.t(), 1, -2)
      .add_(points.square().sum(1, /*keepdim=*/true))
      .clamp_min_(0);
}

at::Tensor sample_of(const at::Tensor& points, int64_t count, Random& random) {
  if (points.size(0) <= count) return points;
  std::vector<int64_t> rows(count);
  for (int64_t& row : rows) row = random.below(points.size(0));
  return ops::take_rows(points, rows);
}

/// Each further centroid is the best of a few points, drawn by their squared distance from those
/// so far.
at::Tensor spread_centroids(const at::Tensor& points, int64_t clusters, Random& random) {
  std::vector<at::Tensor> chosen = {points.narrow(0, random.below(points.size(0)), 1)};
  at::Tensor distances = squared_distances(points, chosen.front());
  std::vector<double> draws(2 + static_cast<size_t>(std::log(clusters)));
  while (std::ssize(chosen) < clusters) {
    for (double& draw : draws) draw = random.uniform();
    const at::Tensor sums = distances.flatten().cumsum(0, at::kDouble);
    const at::Tensor rows = at::searchsorted(sums, upload(draws, points.device()).mul(sums[-1]));
    const at::Tensor candidates = points.index_select(0, rows);
    const at::Tensor after = squared_distances(points, candidates).minimum(distances);
    const at::Tensor best = after.sum(0).argmin(0, /*keepdim=*/true);
    chosen.push_back(candidates.index_select(0, best));
    distances = after.index_select(1, best);
  }
  return at::cat(chosen);
}

}  // namespace

Nearest nearest_centroids(const at::Tensor& points, const at::Tensor& centroids) {
  const auto [distances, indices] = squared_distances(points, centroids).min(1);
  return {indices, distances};
}

at::Tensor fit_centroids(const at::Tensor& points, int64_t clusters, RandomKey key,
                         const std::function<void(double)>& show_progress) {
  Random random(key);
  const int64_t batch_points = std::max(kBatchPoints, 4 * clusters);
  const at::Tensor centroids =
      spread_centroids(sample_of(points, 3 * batch_points, random), clusters, random);
  const at::Tensor weights = points.new_zeros({clusters, 1});
  for (int64_t step = 0; step < kSteps; ++step) {
    const at::Tensor batch = sample_of(points, batch_points, random);
    // A product adds up in a fixed order on every device, which a scatter does not.
    const at::Tensor members =
        batch.new_zeros({clusters, batch.size(0)})
            .scatter_(0, nearest_centroids(batch, centroids).centroids.unsqueeze(0), 1);
    const at::Tensor counts = members.sum(1, /*keepdim=*/true);
    weights.mul_(step < kSteps / 2 ? kEarlyFading : kLateFading).add_(counts);
    centroids.add_(members.mm(batch).sub(centroids.mul(counts)).div(weights.clamp_min(1)));
    show_progress(static_cast<double>(step + 1) / kSteps);
  }
  return centroids;
}

}  // namespace fairtrain::units
