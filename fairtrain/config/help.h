#pragma once

#include <string>
#include <string_view>

#include "fairtrain/config/declarations.h"

/// The text of --help and of the option reference.
namespace fairtrain::config {

/// A line for each group.
std::string list_groups(const Declarations& declarations);

/// Explains a group, a component, or an option by its key, its last name or its flag. Throws
/// UserError if `topic` is none of those.
std::string explain(const Declarations& declarations, std::string_view topic);

/// Every option, in Markdown: the text of docs/options.md.
std::string option_reference(const Declarations& declarations);

}  // namespace fairtrain::config
