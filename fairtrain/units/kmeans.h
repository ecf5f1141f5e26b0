#pragma once

#include <cstdint>
#include <functional>

#include <ATen/core/Tensor.h>

#include "fairtrain/base/random.h"

/// k-means on fp32 rows, on their device.
namespace fairtrain::units {

struct Nearest {
  at::Tensor centroids;  ///< The index of each point's nearest centroid.
  at::Tensor distances;  ///< Each point's squared distance from it.
};

Nearest nearest_centroids(const at::Tensor& points, const at::Tensor& centroids);

/// Mini-batch k-means from a k-means++ start. There must be at least as many points as clusters.
/// `show_progress` is told the finished share of the work.
at::Tensor fit_centroids(const at::Tensor& points, int64_t clusters, RandomKey key,
                         const std::function<void(double)>& show_progress);

}  // namespace fairtrain::units
