#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace fairtrain::config {

/// A node of a config tree. As in OmegaConf, a missing value is the string "???" and an unresolved
/// interpolation is a string with "${...}" in it. Maps keep their keys in order.
class Value {
 public:
  using List = std::vector<Value>;
  using Map = std::vector<std::pair<std::string, Value>>;
  using Data = std::variant<std::monostate, bool, int64_t, double, std::string, List, Map>;

  Value() = default;
  explicit Value(Data data, std::string origin = "")
      : data_(std::move(data)), origin_(std::move(origin)) {}

  const Data& data() const { return data_; }
  Data& data() { return data_; }

  bool is_null() const { return std::holds_alternative<std::monostate>(data_); }

  /// Whether this is "???", a value that the user has yet to supply.
  bool is_missing() const;

  bool is_container() const { return get<List>() != nullptr || get<Map>() != nullptr; }

  /// The content if it is a T, else null.
  template <class T>
  const T* get() const {
    return std::get_if<T>(&data_);
  }
  template <class T>
  T* get() {
    return std::get_if<T>(&data_);
  }

  /// Where the user wrote it: "FILE:LINE", or the override. Empty for a default.
  const std::string& origin() const { return origin_; }
  void set_origin(std::string origin) { origin_ = std::move(origin); }
  /// Sets the origin of this node and of all inside it.
  void set_origin_throughout(const std::string& origin);

  /// A map's entry, whose key may hold dots, or a list's item by its index. Else null.
  const Value* child(std::string_view key) const;
  Value* child(std::string_view key);

  /// Adds or replaces an entry of this map, and returns it.
  Value& put(std::string_view key, Value value);

  /// Removes a map's entry, if it is there.
  void erase(std::string_view key);

  /// The node at a dotted path of map keys, or null.
  const Value* find(std::string_view path) const;
  Value* find(std::string_view path);

  /// Sets the node at a dotted path, making maps on the way.
  void set(std::string_view path, Value value);
  /// Sets each entry of `map` in the group at a dotted path, which may be empty.
  void put_all(std::string_view group, const Value& map);

  /// Compares content, not origins.
  bool operator==(const Value& other) const;

 private:
  Data data_;
  std::string origin_;
};

/// The keys of a dotted path. The empty path has none.
std::vector<std::string> split_path(std::string_view path);

/// `group.key`, or just the one that is not empty.
std::string join_path(std::string_view group, std::string_view key);

/// The dotted path of everything under `tree` that is not a map with entries.
std::vector<std::string> leaf_paths(const Value& tree);

/// A scalar as a map's key. Keys are always text.
std::string to_key(const Value& scalar);

/// What Python's `str` gives, and so what an interpolation inside a string becomes.
std::string to_text(const Value& value);

/// One line of JSON. Non-finite numbers are a bare NaN, Infinity or -Infinity.
std::string to_json(const Value& value);

/// A YAML document that reads back as the same tree.
std::string to_yaml(const Value& value);

/// Reads YAML text with OmegaConf's scalar typing. `source` names it in origins and errors.
Value parse_yaml(std::string_view text, const std::string& source);

}  // namespace fairtrain::config
