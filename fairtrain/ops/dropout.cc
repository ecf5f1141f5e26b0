#include "fairtrain/ops/dropout.h"

#include <algorithm>
#include <numeric>

#include <ATen/ops/cat.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/empty.h>

#include "fairtrain/core/runtime.h"
#include "fairtrain/core/upload.h"
#include "fairtrain/ops/fused_parts.h"
#include "fairtrain/ops/host_dropout.h"

namespace fairtrain::ops {
namespace {

std::vector<int64_t> seeds_of(const std::vector<Noise::Source>& sources) {
  std::vector<int64_t> seeds;
  for (const auto& [rows, key] : sources) {
    Random random(key);
    for (int64_t row = 0; row < rows; ++row) seeds.push_back(static_cast<int64_t>(random.bits()));
  }
  return seeds;
}

}  // namespace

Noise::Noise(std::vector<Source> sources)
    : shared_(std::make_shared<Shared>(Shared{std::move(sources)})) {}

Noise Noise::child(std::string_view name) const { return child(salt_.child(name).bits()); }

Noise Noise::child(uint64_t index) const {
  Noise noise = *this;
  noise.salt_ = salt_.child(index);
  return noise;
}

std::vector<int64_t> Noise::rows() const {
  std::vector<int64_t> counts;
  for (const Source& source : shared_->sources) counts.push_back(source.rows);
  return counts;
}

RandomKey Noise::key(size_t source) const { return shared_->sources.at(source).key.child(salt()); }

const at::Tensor& Noise::row_seeds(at::Device device) const {
  at::Tensor& seeds = shared_->row_seeds;
  if (!seeds.defined() || seeds.device() != device) {
    seeds = upload(seeds_of(shared_->sources), device);
  }
  return seeds;
}

at::Tensor dropout(const at::Tensor& x, const Dropout& dropout) {
  if (dropout.probability == 0) return x;
  const auto drop = [&](const at::Tensor& rows, size_t source) {
    const RandomKey key = dropout.noise.key(source);
    if (x.is_cpu()) return host_dropout(rows, dropout.probability, key);
    seed_device(x.device(), key);
    return at::dropout(rows, dropout.probability, /*train=*/true);
  };
  const std::vector<int64_t> rows = dropout.noise.rows();
  if (rows.size() == 1) return drop(x, 0);

  std::vector<at::Tensor> parts = x.split_with_sizes(rows);
  for (size_t source = 0; source < parts.size(); ++source) {
    parts[source] = drop(parts[source], source);
  }
  return at::cat(parts);
}

bool can_fuse_dropout(double probability) { return fused::drop_threshold(probability) < 65536; }

at::Tensor fused_dropout_factors(const Dropout& dropout, int64_t width) {
  const at::Tensor seeds = dropout.noise.row_seeds(at::kCPU);
  const kernels::Mask mask{seeds.const_data_ptr<int64_t>(), dropout.noise.salt(),
                           fused::drop_threshold(dropout.probability)};
  kernels::Pack ones;
  std::ranges::fill(ones.at, 1);
  at::Tensor factors = at::empty({seeds.size(0), width}, at::kFloat);
  for (int64_t row = 0; row < seeds.size(0); ++row) {
    for (int column = 0; column < width; column += kernels::kPack) {
      kernels::store(factors.data_ptr<float>(), row * width + column,
                     mask.apply(ones, mask.seed_of(row), column));
    }
  }
  return factors;
}

}  // namespace fairtrain::ops
