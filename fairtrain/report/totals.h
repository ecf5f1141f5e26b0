#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace fairtrain::report {

/// Named sums, such as the loss and the tokens of an update, an epoch or a validation.
class Totals {
 public:
  using Sums = std::map<std::string, double, std::less<>>;

  /// Zero for a name that was never added to.
  double operator[](std::string_view name) const {
    const auto found = sums_.find(name);
    return found == sums_.end() ? 0 : found->second;
  }

  void add(std::string_view name, double amount) { sums_[std::string(name)] += amount; }

  Totals& operator+=(const Totals& other) {
    for (const auto& [name, amount] : other.sums_) sums_[name] += amount;
    return *this;
  }

  const Sums& sums() const { return sums_; }

 private:
  Sums sums_;
};

}  // namespace fairtrain::report
