#pragma once

#include <string>

#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "tests/support/files.h"

namespace fairtrain::wav2vec2 {

/// One of the files that were recorded from fairseq.
inline nlohmann::ordered_json read_json(const std::string& name) {
  return nlohmann::ordered_json::parse(read_file(testing::fixture("fairseq/" + name)));
}

}  // namespace fairtrain::wav2vec2
