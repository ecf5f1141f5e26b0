#pragma once

#include <iomanip>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

/// Small structs as text, to pass between processes. A record lists its strings and numbers in
/// `static auto fields(auto& self) { return std::tie(...); }`. Encoded records can be concatenated.
namespace fairtrain::distributed::record {

inline void put(std::ostream& out, const std::string& text) { out << std::quoted(text) << ' '; }
inline void put(std::ostream& out, const auto& number) { out << number << ' '; }
inline void take(std::istream& in, std::string& text) { in >> std::quoted(text); }
inline void take(std::istream& in, auto& number) { in >> number; }

template <class Record>
std::string encode(const Record& record) {
  std::ostringstream out;
  std::apply([&](const auto&... field) { (put(out, field), ...); }, Record::fields(record));
  return out.str();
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
  for (;;) {
    Record record;
    std::apply([&](auto&... field) { (take(in, field), ...); }, Record::fields(record));
    if (!in) return records;
    records.push_back(std::move(record));
  }
}

template <class Record>
std::optional<Record> decode(const std::string& text) {
  std::vector<Record> records = decode_all<Record>(text);
  if (records.empty()) return std::nullopt;
  return std::move(records.front());
}

}  // namespace fairtrain::distributed::record
