#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace fairtrain::prepare {

/// Parses one object. Throws UserError at `where`.
nlohmann::json parse_record(std::string_view text, const std::string& where);

/// Calls `visit(object, where)` for each line of JSON Lines, which may be gzipped. A .json file may
/// instead be one document: a list of objects, an object of them, or an object with one such list.
/// Throws UserError.
void for_each_record(const std::filesystem::path& file,
                     const std::function<void(const nlohmann::json&, const std::string&)>& visit);

/// An object as a table's header and one row.
struct RecordCells {
  explicit RecordCells(const nlohmann::json& object);

  std::vector<std::string> keys;
  std::vector<std::string> values;
};

}  // namespace fairtrain::prepare
