#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fairtrain::config {

/// "did you mean 'NAME'?" for the name that `word` most likely stands for, or nothing if none is
/// close. Names may be dotted: an option put in the wrong group is found too. Earlier names win
/// ties.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& names);

/// Advice for a `word` that is none of `names`: the close one, if any, and the list.
std::string offer_choices(std::string_view word, const std::vector<std::string>& names);

}  // namespace fairtrain::config
