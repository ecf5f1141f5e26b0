#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"

namespace fairtrain::hub {

/// One of the JSON files in a model's folder. Whatever is wrong with it throws a UserError that
/// names the file. Include this only from .cc files, since the JSON header is slow to compile.
class Settings {
 public:
  /// Reads `file`. The settings are empty if it does not exist.
  explicit Settings(std::filesystem::path file)
      : file_(std::move(file)), values_(nlohmann::json::object()) {
    if (!is_file(file_)) return;
    // Copying or printing a value takes stack for each level.
    const auto limit_nesting = [&](int depth, nlohmann::json::parse_event_t /*event*/,
                                   nlohmann::json& /*value*/) {
      if (depth > kMostLevels)
        fail(fmt::format("nesting goes past the limit of {} levels", kMostLevels));
      return true;
    };
    values_ = nlohmann::json::parse(read_file(file_), limit_nesting, /*allow_exceptions=*/false);
    if (!values_.is_object()) fail("this file is not a JSON object");
  }

  const std::filesystem::path& file() const { return file_; }
  const nlohmann::json& values() const { return values_; }

  bool has(const std::string& key) const {
    return values_.contains(key) && !values_[key].is_null();
  }

  /// The object under `key`; empty if there is none.
  Settings part(const std::string& key) const {
    return {file_, has(key) && values_[key].is_object() ? values_[key] : nlohmann::json::object()};
  }

  template <class T>
  T get(const std::string& key, T fallback) const {
    if (!has(key)) return fallback;
    try {
      return values_[key].get<T>();
    } catch (const nlohmann::json::exception&) {
      fail(fmt::format("the value of '{}' has the wrong type", key));
    }
  }

  std::string text(const std::string& key, std::string fallback = "") const {
    return get(key, std::move(fallback));
  }

  [[noreturn]] void fail(std::string what) const {
    throw UserError({.what = std::move(what),
                     .where = file_.string(),
                     .fix = "download the model's folder again, or save it with transformers"});
  }

 private:
  static constexpr int kMostLevels = 100;

  Settings(std::filesystem::path file, nlohmann::json values)
      : file_(std::move(file)), values_(std::move(values)) {}

  std::filesystem::path file_;
  nlohmann::json values_;
};

}  // namespace fairtrain::hub
