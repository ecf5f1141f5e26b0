#include "fairtrain/config/value.h"

#include "fairtrain/base/strings.h"

namespace fairtrain::config {

bool Value::is_missing() const {
  const auto* text = get<std::string>();
  return text != nullptr && *text == "???";
}

void Value::set_origin_throughout(const std::string& origin) {
  origin_ = origin;
  if (auto* list = get<List>()) {
    for (Value& item : *list) item.set_origin_throughout(origin);
  } else if (auto* map = get<Map>()) {
    for (auto& entry : *map) entry.second.set_origin_throughout(origin);
  }
}

const Value* Value::child(std::string_view key) const {
  if (const auto* map = get<Map>()) {
    for (const auto& [name, value] : *map) {
      if (name == key) return &value;
    }
  } else if (const auto* list = get<List>()) {
    const std::optional<int64_t> index = parse_non_negative(key);
    if (index && *index < std::ssize(*list)) return &(*list)[*index];
  }
  return nullptr;
}

Value* Value::child(std::string_view key) {
  return const_cast<Value*>(std::as_const(*this).child(key));
}

Value& Value::put(std::string_view key, Value value) {
  if (Value* entry = child(key)) return *entry = std::move(value);
  return std::get<Map>(data_).emplace_back(key, std::move(value)).second;
}

void Value::erase(std::string_view key) {
  if (auto* map = get<Map>()) {
    std::erase_if(*map, [key](const auto& entry) { return entry.first == key; });
  }
}

const Value* Value::find(std::string_view path) const {
  const Value* node = this;
  for (const std::string& key : split_path(path)) {
    node = node->get<Map>() != nullptr ? node->child(key) : nullptr;
    if (node == nullptr) break;
  }
  return node;
}

Value* Value::find(std::string_view path) {
  return const_cast<Value*>(std::as_const(*this).find(path));
}

void Value::put_all(std::string_view group, const Value& map) {
  for (const auto& [key, value] : std::get<Map>(map.data())) set(join_path(group, key), value);
}

void Value::set(std::string_view path, Value value) {
  Value* node = this;
  for (const std::string& key : split_path(path)) {
    if (node->get<Map>() == nullptr) *node = Value(Map(), value.origin());
    Value* next = node->child(key);
    node = next != nullptr ? next : &node->put(key, Value());
  }
  *node = std::move(value);
}

bool Value::operator==(const Value& other) const { return data_ == other.data_; }

std::vector<std::string> split_path(std::string_view path) {
  if (path.empty()) return {};
  const std::vector<std::string_view> keys = split_at(path, '.');
  return {keys.begin(), keys.end()};
}

std::string join_path(std::string_view group, std::string_view key) {
  std::string path(group);
  if (!group.empty() && !key.empty()) path += '.';
  return path.append(key);
}

std::vector<std::string> leaf_paths(const Value& tree) {
  std::vector<std::string> paths;
  if (const auto* map = tree.get<Value::Map>()) {
    for (const auto& [key, value] : *map) {
      const std::vector<std::string> below = leaf_paths(value);
      if (below.empty()) paths.push_back(key);
      for (const std::string& path : below) paths.push_back(join_path(key, path));
    }
  }
  return paths;
}

}  // namespace fairtrain::config
