#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/config/value.h"

namespace fairtrain::checkpoint {

/// What a checkpoint holds, as plain data. A tuple or set reads as a List. An object reads as the
/// Dict of its attributes, an OmegaConf container as its content, and a key that is not a string as
/// its text ("0", "1", ...).
class Node {
 public:
  using List = std::vector<Node>;
  using Dict = std::vector<std::pair<std::string, Node>>;
  using Data =
      std::variant<std::monostate, bool, int64_t, double, std::string, at::Tensor, List, Dict>;

  Node() = default;
  Node(bool value) : data_(value) {}
  Node(int64_t value) : data_(value) {}
  Node(double value) : data_(value) {}
  Node(const char* value) : data_(std::string(value)) {}
  Node(std::string value) : data_(std::move(value)) {}
  Node(at::Tensor value) : data_(std::move(value)) {}
  Node(List value) : data_(std::move(value)) {}
  Node(Dict value) : data_(std::move(value)) {}

  const Data& data() const { return data_; }
  bool is_none() const { return std::holds_alternative<std::monostate>(data_); }

  /// The content if it is a T, else null.
  template <class T>
  const T* get() const {
    return std::get_if<T>(&data_);
  }

  /// The content. Throws UserError if it is not a T.
  template <class T>
  const T& as() const {
    if (const T* content = get<T>()) return *content;
    fail_type(Node(T{}));
  }

  /// An integer, a float or a one-element tensor, as a double. Throws UserError otherwise.
  double number() const;

  /// A Dict's entry; null if this is no Dict, or if the entry is absent or None.
  const Node* find(std::string_view key) const;

  /// find(), through nested Dicts: "cfg.task.normalize".
  const Node* find_path(std::string_view dotted_keys) const;

  /// A Dict's entry. Throws UserError, naming the key, where find() gives null.
  const Node& at(std::string_view key) const;

  /// Adds or replaces an entry. A None becomes a Dict first.
  void set(std::string key, Node value);

 private:
  [[noreturn]] void fail_type(const Node& expected) const;

  Data data_;
};

/// Converts a Node to a config value. Tensors become null. `origin` is given to every value.
config::Value to_config(const Node& node, const std::string& origin);
Node from_config(const config::Value& value);

}  // namespace fairtrain::checkpoint
