#pragma once

#include <string>
#include <string_view>

#include "fairtrain/base/error.h"
#include "fairtrain/config/hydra/override.h"
#include "fairtrain/config/hydra/resolver.h"
#include "fairtrain/config/hydra/sweep.h"

/// What must hold for any text at all. Seeded tests and the fuzzer share these. Each says whether
/// the text was accepted. A refusal must be a UserError; a broken property throws something else.
namespace fairtrain::testing {

/// Whatever value an override gives, a sweep can write it for a job, which reads the same value.
inline bool check_override(std::string_view text) {
  config::Value::List values;
  try {
    const config::Override change = config::parse_override(text);
    values = change.sweep ? sweep_values(change, {"base", "large"}) : std::vector{change.value};
    for (const config::Value& value : values) check_interpolations(value, "key");
  } catch (const UserError&) {
    return false;
  }
  for (const config::Value& value : values) {
    const std::string written = "key=" + to_override_text(value);
    FT_CHECK(to_json(config::parse_override(written).value) == to_json(value),
             "{} was written as {}", text, written);
  }
  return true;
}

/// Resolving ends, and gives the same twice. Escaped, the text resolves to itself.
inline bool check_interpolation(std::string_view text) {
  static const config::Value base =
      config::parse_yaml("{a: 1, b: {a: x, b: '${..a}'}, l: [a, '${b}']}", "base");
  config::Value tree = base;
  tree.put("text", config::Value(std::string(text)));
  tree.put("escaped", config::Value(config::escape_interpolations(text)));
  config::Resolver resolver(tree);
  FT_CHECK(to_text(*resolver.get("escaped")) == text, "{} changed though it was escaped", text);
  std::string first;
  try {
    first = to_json(*resolver.get("text"));
  } catch (const UserError&) {
    return false;
  }
  FT_CHECK(to_json(*config::Resolver(tree).get("text")) == first, "{} resolved two ways", text);
  return true;
}

}  // namespace fairtrain::testing
