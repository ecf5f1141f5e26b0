#pragma once

#include <string>
#include <vector>

#include "fairtrain/app/catalog.h"

/// The programs. Each takes the whole command line, returns the exit status, and may throw.
namespace fairtrain::app {

int train_command(const std::vector<std::string>& argv, const Catalog& builtin);
int eval_command(const std::vector<std::string>& argv, const Catalog& catalog);
int transcribe_command(const std::vector<std::string>& argv, const Catalog& catalog);
int generate_command(const std::vector<std::string>& argv, const Catalog& catalog);
int align_command(const std::vector<std::string>& argv, const Catalog& catalog);
int checkpoint_command(const std::vector<std::string>& argv, const Catalog& builtin);
int features_command(const std::vector<std::string>& argv, const Catalog& catalog);
int units_command(const std::vector<std::string>& argv, const Catalog& catalog);

}  // namespace fairtrain::app
