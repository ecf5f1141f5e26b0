#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/report/record.h"
#include "fairtrain/report/totals.h"

namespace fairtrain {

/// The name of the statistic that a criterion divides its summed loss by.
inline constexpr std::string_view kSampleSize = "sample_size";

/// Accumulates named statistics. Values that come from the device stay there until all are read at
/// once. The names are fixed beforehand, so that a rank with no batch has the same ones as the
/// others.
class Tally {
 public:
  Tally(std::vector<std::string> names, at::Device device);

  void add(std::string_view name, double amount);
  /// Adds a one-element tensor to the statistic `name`.
  void add(std::string_view name, const at::Tensor& amount);

  /// Keeps the first few example transcripts. Unlike the sums, they stay with this rank.
  void add_example(report::Example example);
  const std::vector<report::Example>& examples() const { return examples_; }

  /// The sums as fp64 on the device, in the order of the names.
  at::Tensor sums() const;

  /// Names the leading elements of `sums`, which may be a sum over ranks. Waits for the device.
  report::Totals read(const at::Tensor& sums) const;

 private:
  int64_t index_of(std::string_view name) const;

  std::vector<std::string> names_;
  std::vector<double> on_host_;
  at::Tensor on_device_;
  std::vector<report::Example> examples_;
};

}  // namespace fairtrain
