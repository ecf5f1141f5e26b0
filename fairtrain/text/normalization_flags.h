#pragma once

#include <string>

#include "fairtrain/base/command_line.h"
#include "fairtrain/text/normalize.h"

namespace fairtrain::text {

/// The flags that choose a Normalization, the same in every program.
class NormalizationFlags {
 public:
  void declare(CommandLine& line);

  /// Whether the command line gave any of them.
  bool any_given() const;

  /// Throws UserError for a value that a flag does not take.
  Normalization rules() const;

  bool gives_case() const { return !letter_case_.empty(); }

 private:
  std::string letter_case_;
  std::string punctuation_;
  std::string form_;
  std::string language_;
  std::string kept_marks_;
};

}  // namespace fairtrain::text
