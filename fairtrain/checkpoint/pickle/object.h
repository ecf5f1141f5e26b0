#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fairtrain::checkpoint::pickle {

/// One value of a pickle. Nothing is imported or called: a class is its name, and an instance is
/// the record of the call that would have made it. Objects may be shared and may form cycles.
struct Object {
  enum class Kind {
    kNone,
    kBool,          ///< `integer`
    kInteger,       ///< `integer`
    kReal,          ///< `real`; also an integer too large for 64 bits
    kText,          ///< `text`, from a str or from bytes
    kSequence,      ///< `items`, from a list, tuple or set
    kDict,          ///< `entries`
    kGlobal,        ///< `text`, as "module.name"
    kCall,          ///< `callee(*arguments)`, then given `state`, `items` and `entries`
    kPersistentId,  ///< `arguments` name something stored outside the pickle
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<const Object*> items;
  std::vector<std::pair<const Object*, const Object*>> entries;
  const Object* callee = nullptr;
  const Object* arguments = nullptr;
  const Object* state = nullptr;

  /// These throw UserError if the object is of another kind, or too short.
  int64_t as_integer() const;
  const std::string& as_text() const;
  const std::string& as_global() const;
  std::vector<int64_t> as_integers() const;
  const Object& item(size_t index) const;
  const Object& argument(size_t index) const;

  /// The name of the class or function that a call calls; empty for anything else.
  std::string_view called() const;

  /// The entry of an instance's state, or null.
  const Object* attribute(std::string_view name) const;
};

}  // namespace fairtrain::checkpoint::pickle
