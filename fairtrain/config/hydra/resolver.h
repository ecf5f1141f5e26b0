#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fairtrain/config/hydra/interpolation.h"
#include "fairtrain/config/limits.h"
#include "fairtrain/config/value.h"

namespace fairtrain::config {

/// Evaluates a tree's interpolations on demand. A plain "???" survives, but an interpolation that
/// leads to one is an error. Paths are dotted and may pass through interpolations and lists.
/// Failures are UserErrors, after which the resolver is still usable.
class Resolver {
 public:
  /// An interpolation that finds nothing in `root` looks in `defaults`. Both must outlive the
  /// resolver, unchanged.
  explicit Resolver(const Value& root, const Value* defaults = nullptr)
      : root_(root), defaults_(defaults) {}

  /// The value at `path` of the root, with nothing left to resolve.
  std::optional<Value> get(std::string_view path);

  /// get() for a top-level `key` that exists, and that may have dots in it.
  Value get_top(const std::string& key);

  /// The node that `path` leads to, whose children may still be interpolations. Else null.
  const Value* peek(std::string_view path);

  /// Resolves `value` as if it stood at `path`.
  Value resolve(const Value& value, std::string_view path);

 private:
  /// A node, and where it stands, which is what relative interpolations start from.
  struct Place {
    const Value* node;
    std::vector<std::string> path;
    /// Made by an interpolation, so any "${" in it is plain text.
    bool computed = false;
  };

  std::optional<Place> descend(const Value& tree, const std::vector<std::string>& path);
  Place follow(const Place& place);
  /// `copying` says that an interpolation led here, so that the result counts against the budget.
  Value expand(const Place& place, size_t depth, bool copying);

  // `at` is the node whose interpolation is being evaluated.
  Place evaluate(const Expression& expression, const Place& at);
  std::string spell_key(const Expression& reference, const Place& at);
  std::optional<Place> select(std::string_view key, const Place& at);
  Place require(std::string_view key, const Place& at);
  Place call(const Expression& expression, const Place& at);
  Place call_on_text(const std::string& name, const Value::List& arguments, const Place& at);
  Place keep(Value value, const Place& at);
  [[noreturn]] static void fail(const Place& at, const std::string& why, std::string fix);

  const Value& root_;
  const Value* defaults_;
  std::deque<Value> computed_;
  std::unordered_map<const Value*, Place> followed_;
  /// The interpolations being evaluated and the containers being expanded, outermost first.
  std::vector<const Place*> active_;
  CopyBudget budget_;
};

}  // namespace fairtrain::config
