#pragma once

#include <string>
#include <vector>

#include "fairtrain/core/catalog.h"

/// fairtrain-generate with a Hydra config, which decodes as AV-HuBERT's infer_s2s.py does.
namespace fairtrain::app {

bool names_a_config(const std::vector<std::string>& argv);

int decode_command(const std::vector<std::string>& argv, const Catalog& catalog);

}  // namespace fairtrain::app
