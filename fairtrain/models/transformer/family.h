#pragma once

#include <memory>

#include "fairtrain/core/catalog.h"

namespace fairtrain::transformer {

/// fairseq's text models: its transformer, BART and RoBERTa.

/// What reads and exports their files.
std::shared_ptr<const Family> make_family();

/// Adds every architecture, and make_family().
void register_family(Catalog& catalog);

}  // namespace fairtrain::transformer
