#pragma once

#include <string>

#include "fairtrain/report/record.h"

namespace fairtrain::report {

/// fairseq's `json` log format: rounded numbers in strings, and in a summary each key prefixed with
/// the split.
std::string json_line(const Record& record);

/// fairseq's `simple` log format.
std::string simple_line(const Record& record);

/// The record's details and examples, for people.
std::vector<std::string> detail_lines(const Record& record);

/// A line of metrics.jsonl. A number that is not finite is null.
std::string metrics_line(const Record& record);

}  // namespace fairtrain::report
