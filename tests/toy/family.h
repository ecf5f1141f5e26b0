#pragma once

#include <string_view>

#include "fairtrain/core/catalog.h"

/// A whole model family that the library knows nothing of: a small transformer that learns to
/// reverse sentences. It reads no audio, and uses every interface that a family may. So it is both
/// the proof that a family is one folder, and the example to start one from.
namespace fairtrain::toy {

/// The stream of a sentence's symbols. kTarget has them reversed, and then the end symbol.
inline constexpr std::string_view kSource = "source";

void register_task(Catalog& catalog);
void register_criterion(Catalog& catalog);
void register_optimizer(Catalog& catalog);

/// Adds the three above, the model, and the reading and exporting of its files.
void register_family(Catalog& catalog);

}  // namespace fairtrain::toy
