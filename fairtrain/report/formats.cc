#include "fairtrain/report/formats.h"

#include <cmath>

#include <fmt/format.h>

#include "fairtrain/config/value.h"
#include "fairtrain/report/progress_bar.h"

namespace fairtrain::report {
namespace {

std::string rounded(const Field& field) {
  // fairseq prints counts past a million as 1e+06, which no parser wants.
  if (field.name == "num_updates") return fmt::format("{:.0f}", field.value);
  if (!field.decimals) return fmt::format("{:g}", field.value);
  const double unit = std::pow(10.0, *field.decimals);
  return fmt::format("{:g}", std::nearbyint(field.value * unit) / unit);
}

std::string json_string(const std::string& text) { return config::to_json(config::Value(text)); }

}  // namespace

std::string json_line(const Record& record) {
  std::string line = fmt::format(R"({{"epoch": {})", record.epoch);
  std::string prefix = record.split + "_";
  if (record.kind == Record::Kind::kInterval) {
    const double share = static_cast<double>(record.update_in_epoch) / record.updates_per_epoch;
    const double epochs = std::nearbyint((record.epoch - 1 + share) * 1000) / 1000;
    line += R"(, "update": )" + config::to_json(config::Value(epochs));
    prefix.clear();
  }
  for (const Field& field : record.fields) {
    line += fmt::format(R"(, {}: "{}")", json_string(prefix + field.name), rounded(field));
  }
  if (record.seconds_left)
    line += fmt::format(R"(, "seconds_left": "{:.0f}")", *record.seconds_left);
  return line + "}";
}

std::string simple_line(const Record& record) {
  std::string line = fmt::format("epoch {:03}", record.epoch);
  if (record.kind == Record::Kind::kInterval) {
    line += fmt::format(":  {:5} / {}", record.update_in_epoch, record.updates_per_epoch);
    const char* separator = " ";
    for (const Field& field : record.fields) {
      line += fmt::format("{}{}={}", separator, field.name, rounded(field));
      separator = ", ";
    }
    if (record.seconds_left) line += ", time_left=" + clock_time(*record.seconds_left);
    return line;
  }
  if (record.kind == Record::Kind::kValidation) {
    line += fmt::format(" | valid on '{}' subset", record.split);
  }
  for (const Field& field : record.fields) {
    line += fmt::format(" | {} {}", field.name, rounded(field));
  }
  return line;
}

std::vector<std::string> detail_lines(const Record& record) {
  std::vector<std::string> lines;
  lines.reserve(record.details.size() + 2 * record.examples.size());
  for (const Field& field : record.details) {
    lines.push_back(fmt::format("{}: {} {}", record.split, field.name, rounded(field)));
  }
  for (const Example& example : record.examples) {
    lines.push_back(fmt::format("{}: REF: {}", record.split, example.reference));
    lines.push_back(fmt::format("{}: HYP: {}", record.split, example.hypothesis));
  }
  return lines;
}

std::string metrics_line(const Record& record) {
  std::string line = fmt::format(R"({{"split": {}, "num_updates": {}, "epoch": {})",
                                 json_string(record.split), record.updates, record.epoch);
  for (const auto* fields : {&record.fields, &record.details}) {
    for (const Field& field : *fields) {
      if (field.name == "num_updates") continue;
      line += fmt::format(
          ", {}: {}", json_string(field.name),
          std::isfinite(field.value) ? config::to_json(config::Value(field.value)) : "null");
    }
  }
  return line + "}";
}

}  // namespace fairtrain::report
