#include <fstream>
#include <limits>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "fairtrain/checkpoint/element_type.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/input.h"
#include "fairtrain/checkpoint/layout.h"
#include "fairtrain/checkpoint/outline.h"
#include "fairtrain/checkpoint/pickle/reader.h"
#include "fairtrain/checkpoint/safetensors.h"
#include "fairtrain/checkpoint/storages.h"
#include "fairtrain/checkpoint/unpack.h"
#include "fairtrain/checkpoint/zip_archive.h"

namespace fairtrain::checkpoint {
namespace {

/// The storages that a pickle refers to, each once.
std::map<std::string, StorageId> storage_ids(const pickle::Document& document) {
  std::map<std::string, StorageId> ids;
  for (const pickle::Object* reference : document.persistent_ids) {
    if (const auto id = StorageId::parse(*reference)) ids.try_emplace(id->key, *id);
  }
  return ids;
}

at::Tensor read_bytes(Input& input, int64_t count) {
  input.require(count);
  at::Tensor bytes = allocate_bytes(count);
  input.read(bytes.data_ptr(), count);
  return bytes;
}

Node read_zip(const std::filesystem::path& file, int64_t largest_storage) {
  const ZipArchive archive(file);
  if (archive.contains("constants.pkl")) fail_unsupported("a TorchScript program");
  if (archive.contains("byteorder") && archive.read("byteorder") != "little") {
    fail_unsupported("big-endian numbers");
  }
  std::istringstream stream(archive.read("data.pkl"));
  // From protocol 2 on, which is torch.save's own, a pickle begins by naming its protocol.
  if (stream.peek() != 0x80) fail_unsupported("a pickle protocol below 2");
  Input input(stream, archive.size("data.pkl"));
  const pickle::Document document = pickle::read(input);

  Storages storages;
  for (const auto& [key, id] : storage_ids(document)) {
    const std::string record = "data/" + key;
    // libzip ends a name at a zero byte, which would let many keys each load one large record.
    if (key.find('\0') != std::string::npos ||
        archive.size(record) != static_cast<uint64_t>(id.bytes())) {
      fail_damaged(fmt::format("its record '{}' has {} bytes where {} belong", record,
                               archive.size(record), id.bytes()));
    }
    storages[key] = allocate_bytes(id.bytes());
    if (id.bytes() <= largest_storage) archive.read(record, storages[key].data_ptr());
  }
  return unpack(*document.root, storages);
}

Node read_legacy(Input& input) {
  // A magic number, a version and a description of the machine come first.
  for (int i = 0; i < 3; ++i) pickle::read(input);
  const pickle::Document document = pickle::read(input);
  const pickle::Document keys = pickle::read(input);

  const std::map<std::string, StorageId> ids = storage_ids(document);
  Storages storages;
  for (const pickle::Object* key : keys.root->items) {
    const auto id = ids.find(key->as_text());
    if (id == ids.end() || input.number<int64_t>() != id->second.elements) {
      fail_damaged("its storages are not those that its pickle describes");
    }
    storages[id->first] = read_bytes(input, id->second.bytes());
  }
  return unpack(*document.root, storages);
}

Node read_safetensors(Input& input) {
  Node::Dict tensors;
  for (SafetensorsEntry& entry : read_safetensors_header(input)) {
    const View view = View::contiguous(scalar_type_named(&ElementType::safetensors, entry.dtype),
                                       std::move(entry.shape));
    const int64_t bytes = entry.end - entry.begin;
    if (bytes != checked_product(view.elements(), c10::elementSize(view.type))) {
      fail_damaged(fmt::format("the shape of '{}' does not fit its {} bytes", entry.name, bytes));
    }
    tensors.emplace_back(std::move(entry.name), view_of(read_bytes(input, bytes), view));
  }
  return tensors;
}

Node read_any(const std::filesystem::path& file, int64_t largest_storage) {
  try {
    const Layout layout = detect_layout(file);
    if (layout == Layout::kZip) return read_zip(file, largest_storage);
    std::ifstream stream(file, std::ios::binary);
    Input input(stream, std::filesystem::file_size(file));
    return layout == Layout::kLegacy ? read_legacy(input) : read_safetensors(input);
  } catch (const UserError& error) {
    throw placed_at(error, file);
  } catch (const RunError& error) {
    Problem problem = error.problems().front();
    problem.where = file.string();
    throw RunError(std::move(problem));
  }
}

}  // namespace

Node read(const std::filesystem::path& file) {
  return read_any(file, std::numeric_limits<int64_t>::max());
}

Node read_outline(const std::filesystem::path& file) { return read_any(file, 1024); }

}  // namespace fairtrain::checkpoint
