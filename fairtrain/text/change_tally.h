#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "fairtrain/text/normalize.h"

namespace fairtrain::text {

/// Counts what normalising did to many transcripts, in bounded memory.
class ChangeTally {
 public:
  /// The changes of one transcript, whose place `where` names.
  void add(std::span<const Change> changes, const std::string& where);

  /// For each kind of change: in how many transcripts, where first, and the commonest examples.
  /// Whole lines, or nothing if nothing changed.
  std::string summary() const;

 private:
  struct OfOneKind {
    int64_t transcripts = 0;
    std::string first_where;
    std::map<std::string, int64_t> examples;
  };

  std::map<Change::Kind, OfOneKind> kinds_;
};

}  // namespace fairtrain::text
