#pragma once

#include <string>

#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "tests/support/files.h"

namespace fairtrain::testing {

/// One of the files that were recorded from fairseq's text models, named without its ending.
inline nlohmann::ordered_json recorded_text(const std::string& name) {
  return nlohmann::ordered_json::parse(read_file(fixture("text/" + name + ".json")));
}

}  // namespace fairtrain::testing
