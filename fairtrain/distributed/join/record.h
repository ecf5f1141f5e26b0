#pragma once

#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#include <nlohmann/json.hpp>

/// Small structs as MessagePack, to pass between processes. Unlike JSON text, that carries any
/// bytes, as a path may have. A record lists its members in `static auto fields(auto& self) {
/// return std::tie(...); }`. Encoded records can be concatenated. Include this only from .cc files,
/// since the JSON header is slow to compile.
namespace fairtrain::distributed::record {

template <class Record>
std::string encode(const Record& record) {
  std::string bytes;
  nlohmann::json::to_msgpack(nlohmann::json(Record::fields(record)), bytes);
  return bytes;
}

template <class Record>
std::string encode(const std::vector<Record>& records) {
  std::string text;
  for (const Record& record : records) text += encode(record);
  return text;
}

/// Every whole record in `text`.
template <class Record>
std::vector<Record> decode_all(const std::string& text) {
  std::istringstream in(text);
  std::vector<Record> records;
  try {
    while (in.peek() != EOF) {
      const auto values = nlohmann::json::from_msgpack(in, /*strict=*/false);
      Record record;
      size_t next = 0;
      std::apply([&](auto&... field) { (values.at(next++).get_to(field), ...); },
                 Record::fields(record));
      records.push_back(std::move(record));
    }
  } catch (const nlohmann::json::exception&) {
    return records;
  }
  return records;
}

template <class Record>
std::optional<Record> decode(const std::string& text) {
  std::vector<Record> records = decode_all<Record>(text);
  if (records.empty()) return std::nullopt;
  return std::move(records.front());
}

}  // namespace fairtrain::distributed::record
