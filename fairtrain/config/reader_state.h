#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/base/error.h"
#include "fairtrain/config/hydra/resolver.h"
#include "fairtrain/config/section.h"

namespace fairtrain::config {

/// What a Reader and its Sections share. Private to this folder.
struct ReaderState {
  struct Declared {
    OptionInfo info;
    Value in_force;
  };

  ReaderState(Value tree, Reader::Unknown policy);

  Declared* find(std::string_view key);

  /// Records a problem with `key`, once however often the key is declared.
  void report(const std::string& key, const Problem& problem);

  const Value config;
  const Value defaults;
  const Reader::Unknown unknown;
  Resolver resolver;
  bool describing = false;

  std::vector<Declared> declared;
  std::set<std::string> without_effect;
  std::vector<Problem> problems;
  /// Keys whose value was refused.
  std::set<std::string> refused;
};

/// The errors and notices about the keys that nobody declared.
struct Findings {
  std::vector<Problem> problems;
  std::vector<std::string> notices;
};

Findings judge_undeclared(ReaderState& state);

}  // namespace fairtrain::config
