#pragma once

#include "fairtrain/core/catalog.h"
#include "plugin_stamp.h"

/// Begins the function with which a plug-in adds its components:
///
///     FAIRTRAIN_PLUGIN(catalog) { catalog.models.add({"mine", "My model.", declare_mine}); }
///
/// TIED TO ONE VERSION: unlike v1.h, this header and those installed with it may change in any
/// release. A plug-in records which it was built with, and any other fairtrain refuses it.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a parameter's name.
#define FAIRTRAIN_PLUGIN(catalog)                                                  \
  extern "C" [[gnu::visibility("default")]] const char* fairtrain_plugin_stamp() { \
    return FAIRTRAIN_PLUGIN_MARK FAIRTRAIN_PLUGIN_STAMP;                           \
  }                                                                                \
  extern "C" [[gnu::visibility("default")]] void fairtrain_register_plugin(        \
      ::fairtrain::Catalog& catalog)
// NOLINTEND(bugprone-macro-parentheses)
