#include "fairtrain/checkpoint/node.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "fairtrain/base/error.h"

namespace fairtrain::checkpoint {
namespace {

std::string_view type_name(const Node& node) {
  static constexpr std::array<std::string_view, std::variant_size_v<Node::Data>> kNames = {
      "None",     "a boolean", "an integer", "a number",
      "a string", "a tensor",  "a list",     "a dictionary"};
  return kNames[node.data().index()];
}

[[noreturn]] void fail_content(std::string what) {
  throw UserError({.what = std::move(what),
                   .fix = "check that this is the file you meant, and that fairtrain or fairseq "
                          "wrote it"});
}

}  // namespace

double Node::number() const {
  if (const auto* integer = get<int64_t>()) return static_cast<double>(*integer);
  const auto* tensor = get<at::Tensor>();
  if (tensor != nullptr && tensor->numel() == 1 && !tensor->is_complex()) {
    return tensor->item<double>();
  }
  return as<double>();
}

const Node* Node::find(std::string_view key) const {
  const Dict* dict = get<Dict>();
  if (dict == nullptr) return nullptr;
  const auto entry = std::ranges::find(*dict, key, &Dict::value_type::first);
  return entry == dict->end() || entry->second.is_none() ? nullptr : &entry->second;
}

const Node* Node::find_path(std::string_view dotted_keys) const {
  const size_t dot = dotted_keys.find('.');
  const Node* entry = find(dotted_keys.substr(0, dot));
  if (entry == nullptr || dot == std::string_view::npos) return entry;
  return entry->find_path(dotted_keys.substr(dot + 1));
}

const Node& Node::at(std::string_view key) const {
  const Node* entry = find(key);
  if (entry == nullptr) fail_content(fmt::format("the checkpoint has no entry '{}'", key));
  return *entry;
}

void Node::set(std::string key, Node value) {
  if (is_none()) data_ = Dict();
  Dict* dict = std::get_if<Dict>(&data_);
  FT_CHECK(dict != nullptr, "cannot set '{}' in {}", key, type_name(*this));
  const auto entry = std::ranges::find(*dict, key, &Dict::value_type::first);
  if (entry == dict->end()) {
    dict->emplace_back(std::move(key), std::move(value));
  } else {
    entry->second = std::move(value);
  }
}

void Node::fail_type(const Node& expected) const {
  fail_content(fmt::format("the checkpoint holds {} where {} belongs", type_name(*this),
                           type_name(expected)));
}

config::Value to_config(const Node& node, const std::string& origin) {
  const auto convert = [&]<class T>(const T& content) -> config::Value::Data {
    if constexpr (std::is_same_v<T, Node::List>) {
      config::Value::List list;
      for (const Node& item : content) list.push_back(to_config(item, origin));
      return list;
    } else if constexpr (std::is_same_v<T, Node::Dict>) {
      config::Value::Map map;
      for (const auto& [key, item] : content) map.emplace_back(key, to_config(item, origin));
      return map;
    } else if constexpr (std::is_same_v<T, at::Tensor>) {
      return {};
    } else {
      return content;
    }
  };
  return config::Value(std::visit(convert, node.data()), origin);
}

Node from_config(const config::Value& value) {
  const auto convert = []<class T>(const T& content) -> Node {
    if constexpr (std::is_same_v<T, config::Value::List>) {
      Node::List list;
      for (const config::Value& item : content) list.push_back(from_config(item));
      return list;
    } else if constexpr (std::is_same_v<T, config::Value::Map>) {
      Node::Dict dict;
      for (const auto& [key, item] : content) dict.emplace_back(key, from_config(item));
      return dict;
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      return {};
    } else {
      return content;
    }
  };
  return std::visit(convert, value.data());
}

}  // namespace fairtrain::checkpoint
