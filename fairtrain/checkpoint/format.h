#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/checkpoint/node.h"

namespace fairtrain::checkpoint {

/// The version of what fairtrain stores under a checkpoint's "fairtrain" key.
inline constexpr int64_t kFormatVersion = 1;

/// The "fairtrain" entry of `content`, which was read from `file`; null if another program wrote
/// it. Throws UserError for a version that this release does not know.
const Node* fairtrain_part(const Node& content, const std::filesystem::path& file);

/// The options of the run that wrote a fairtrain checkpoint, or a fairseq one since late 2020; else
/// null. Throws as fairtrain_part.
const Node* stored_config(const Node& content, const std::filesystem::path& file);

/// A stream's dictionary in a fairtrain or fairseq checkpoint, by index, the specials included.
/// Empty if the checkpoint has none.
std::vector<std::string> stored_symbols(const Node& content, std::string_view stream);

/// Files that a checkpoint carries: their contents by their names.
using Attachments = std::map<std::string, std::string, std::less<>>;

/// Adds the files, if there are any, to what a checkpoint has under "fairtrain".
void attach(const Attachments& files, Node& fairtrain_entry);
Attachments stored_attachments(const Node& content);

}  // namespace fairtrain::checkpoint
