#include "fairtrain/core/tally.h"

#include <algorithm>

#include <ATen/ops/zeros.h>

#include "fairtrain/base/error.h"
#include "fairtrain/core/upload.h"

namespace fairtrain {

Tally::Tally(std::vector<std::string> names, at::Device device)
    : names_(std::move(names)),
      on_host_(names_.size()),
      on_device_(at::zeros({std::ssize(names_)}, at::TensorOptions(device).dtype(at::kDouble))) {}

int64_t Tally::index_of(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  FT_CHECK(found != names_.end(), "the statistic '{}' was not announced", name);
  return found - names_.begin();
}

void Tally::add(std::string_view name, double amount) { on_host_[index_of(name)] += amount; }

void Tally::add(std::string_view name, const at::Tensor& amount) {
  on_device_[index_of(name)].add_(amount.detach().reshape({}));
}

void Tally::add_example(report::Example example) {
  constexpr size_t kKept = 3;
  if (examples_.size() < kKept) examples_.push_back(std::move(example));
}

at::Tensor Tally::sums() const { return on_device_.add(upload(on_host_, on_device_.device())); }

report::Totals Tally::read(const at::Tensor& sums) const {
  const at::Tensor host = sums.cpu();
  report::Totals totals;
  for (size_t i = 0; i < names_.size(); ++i) totals.add(names_[i], host.data_ptr<double>()[i]);
  return totals;
}

}  // namespace fairtrain
