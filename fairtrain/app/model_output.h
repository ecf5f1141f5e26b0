#pragma once

#include <filesystem>
#include <functional>

/// Where fairtrain-checkpoint may write. Everything here throws UserError or RunError.
namespace fairtrain::app {

/// Checks that a file may be written at `out`, and makes the folders above it.
void prepare_output_file(const std::filesystem::path& out, bool overwrite);

/// Checks that a model's folder may be written at `out`. An empty folder may always be replaced. A
/// folder that holds anything besides a model's files is never replaced.
void prepare_output_folder(const std::filesystem::path& out, bool overwrite);

/// Has `fill` write into a new folder beside `out`, which then takes its place in one step.
void write_folder_atomically(const std::filesystem::path& out,
                             const std::function<void(const std::filesystem::path&)>& fill);

}  // namespace fairtrain::app
