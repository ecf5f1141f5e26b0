#pragma once

#include "fairtrain/config/flag_style.h"

namespace fairtrain::zipformer {

/// The flags of icefall's train.py that are not spelled as fairtrain's options.
config::FlagStyle icefall_flag_style();

/// icefall's defaults for the options that every run has.
config::Value icefall_defaults();

}  // namespace fairtrain::zipformer
