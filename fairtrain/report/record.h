#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fairtrain::report {

struct Field {
  std::string name;
  double value;
  std::optional<int> decimals;  ///< Rounding on the console; files get the whole value.
};

/// One utterance's reference and hypothesis, for the log.
struct Example {
  std::string reference;
  std::string hypothesis;
};

/// The content of one log line.
struct Record {
  enum class Kind {
    kInterval,    ///< The updates since the last such record.
    kEpoch,       ///< A whole epoch.
    kValidation,  ///< One validation subset.
  };

  Kind kind;
  std::string split;  ///< "train_inner", "train", or the subset's name.
  int64_t updates = 0;
  int64_t epoch = 1;
  int64_t update_in_epoch = 0;
  int64_t updates_per_epoch = 0;
  std::vector<Field> fields;
  /// Fields that fairseq does not log. On the console these get lines of their own.
  std::vector<Field> details;
  std::vector<Example> examples;
  std::optional<double> seconds_left;  ///< Until the run ends. Only the console shows it.

  void add(std::string name, double value, std::optional<int> decimals = std::nullopt) {
    fields.push_back({std::move(name), value, decimals});
  }

  std::optional<double> find(std::string_view name) const {
    for (const Field& field : fields) {
      if (field.name == name) return field.value;
    }
    return std::nullopt;
  }
};

}  // namespace fairtrain::report
