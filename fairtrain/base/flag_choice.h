#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"

namespace fairtrain {

/// The place of a flag's value among its choices, as an enum or a bool. An empty value is the first
/// choice. Throws UserError for any other.
template <class Choice>
Choice flag_choice(std::string_view flag, std::string_view value,
                   std::initializer_list<std::string_view> choices) {
  const auto* found = value.empty() ? choices.begin() : std::ranges::find(choices, value);
  if (found != choices.end()) return static_cast<Choice>(found - choices.begin());
  throw UserError({.what = fmt::format("{} cannot be '{}'", flag, value),
                   .fix = fmt::format("use one of: {}", fmt::join(choices, ", "))});
}

}  // namespace fairtrain
