#pragma once

namespace fairtrain {
/// Only declared here, so that a program's main() compiles without LibTorch.
struct Catalog;
}  // namespace fairtrain

namespace fairtrain::app {

/// Every component and family that ships.
const Catalog& builtin_catalog();

}  // namespace fairtrain::app
