#pragma once

#include <iomanip>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

/// Small structs as text, to pass between processes. A record lists its strings, finite numbers,
/// enums and vectors of those in `static auto fields(auto& self) { return std::tie(...); }`.
/// Encoded records can be concatenated.
namespace fairtrain::distributed::record {

inline void put(std::ostream& out, const std::string& text) { out << std::quoted(text) << ' '; }
inline void take(std::istream& in, std::string& text) { in >> std::quoted(text); }

template <class Number>
void put(std::ostream& out, const Number& number) {
  if constexpr (std::is_enum_v<Number>) {
    out << static_cast<int>(number) << ' ';
  } else {
    out << number << ' ';
  }
}

template <class Number>
void take(std::istream& in, Number& number) {
  if constexpr (std::is_enum_v<Number>) {
    if (int value = 0; in >> value) number = static_cast<Number>(value);
  } else {
    in >> number;
  }
}

template <class Item>
void put(std::ostream& out, const std::vector<Item>& items) {
  put(out, items.size());
  for (const Item& item : items) put(out, item);
}

template <class Item>
void take(std::istream& in, std::vector<Item>& items) {
  size_t count = 0;
  take(in, count);
  items.clear();
  while (in && items.size() < count) take(in, items.emplace_back());
}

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
