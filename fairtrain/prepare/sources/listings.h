#pragma once

#include <filesystem>
#include <vector>

#include "fairtrain/prepare/sources/source.h"

namespace fairtrain::prepare {

/// Of a folder's `files`, those that name its recordings and hold its transcripts. They are all of
/// one kind, and may be none. Throws UserError if it is not clear which tables are meant.
std::vector<std::filesystem::path> choose_listings(const std::vector<std::filesystem::path>& files,
                                                   const SourceOptions& options);

bool is_aishell_list(const std::filesystem::path& file);
bool is_mls_list(const std::filesystem::path& file);
bool is_subtitle_file(const std::filesystem::path& file);

}  // namespace fairtrain::prepare
