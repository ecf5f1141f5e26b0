#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/config/declarations.h"

/// fairseq-train's command line, where `--max-tokens 3500` stands for `dataset.max_tokens=3500`.
namespace fairtrain::config {

/// Takes the flags that name options out of `arguments`, and leaves the rest, `own_flags` among it.
/// A flag for an option of fairseq's that nobody declares gives a setting too, for Reader to judge.
/// Throws UserError for any other flag, and for a component that does not exist.
std::vector<Setting> take_flags(std::vector<std::string>& arguments,
                                const std::vector<std::string>& own_flags,
                                const Declarations& declarations);

/// The style of flags of the model that --arch names. Throws UserError as take_flags().
FlagStyle flag_style_of(const std::vector<std::string>& arguments,
                        const Declarations& declarations);

/// An option's flag, such as "--max-tokens" for "dataset.max_tokens", and "--arch" for
/// "model._name".
std::string flag_for(std::string_view key);

}  // namespace fairtrain::config
