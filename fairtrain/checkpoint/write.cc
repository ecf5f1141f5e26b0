#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <caffe2/serialize/inline_container.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/checkpoint/element_type.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/foreign.h"
#include "fairtrain/checkpoint/pickle/reader.h"
#include "fairtrain/checkpoint/pickle/writer.h"
#include "fairtrain/checkpoint/storages.h"

namespace fairtrain::checkpoint {
namespace {

using pickle::Opcode;

/// Pickles a Node. Each tensor gets a storage of its own, keyed by its place in `tensors`.
struct Packer {
  std::map<std::string, PythonClass> classes;
  pickle::Writer out;
  std::vector<at::Tensor> tensors;
  int64_t values = 0;

  void pack(const Node& node) {
    // A dictionary's entry takes two of the reader's objects.
    FT_CHECK(++values < pickle::kMaxObjects / 4, "too many values to read back; use a tensor");
    std::visit(*this, node.data());
  }

  void operator()(std::monostate /*none*/) { out.emit(Opcode::kNone); }
  void operator()(bool value) { out.boolean(value); }
  void operator()(int64_t value) { out.integer(value); }
  void operator()(double value) { out.real(value); }
  void operator()(const std::string& value) { out.text(value); }

  void operator()(const Node::List& list) {
    out.emit(Opcode::kEmptyList);
    out.emit(Opcode::kMark);
    for (const Node& item : list) pack(item);
    out.emit(Opcode::kAppends);
  }

  void operator()(const Node::Dict& dict) {
    out.emit(Opcode::kEmptyDict);
    out.emit(Opcode::kMark);
    for (const auto& [key, value] : dict) {
      out.text(key);
      const auto type = classes.find(key);
      // A dictionary's table of indices may have any symbol as a key.
      if (type == classes.end() || value.get<int64_t>() != nullptr) {
        pack(value);
      } else {
        pack_object(type->second, value);
      }
    }
    out.emit(Opcode::kSetItems);
  }

  void pack_object(const PythonClass& type, const Node& attributes) {
    if (const auto* each = attributes.get<Node::List>()) {
      out.emit(Opcode::kEmptyList);
      out.emit(Opcode::kMark);
      for (const Node& one : *each) pack_object(type, one);
      return out.emit(Opcode::kAppends);
    }
    out.global(type.module, type.name);
    out.emit(Opcode::kEmptyTuple);
    out.emit(Opcode::kNewObj);
    if (const auto* state = attributes.get<std::string>()) {
      out.bytes(*state);
    } else {
      pack(attributes);
    }
    out.emit(Opcode::kBuild);
  }

  void operator()(const at::Tensor& tensor) {
    if (!tensor.defined()) return out.emit(Opcode::kNone);
    const ElementType& type = element_type(tensor.scalar_type());
    const View view = View::contiguous(tensor.scalar_type(), tensor.sizes().vec());
    const bool untyped = type.storage.empty();
    out.global("torch._utils", untyped ? "_rebuild_tensor_v3" : "_rebuild_tensor_v2");
    out.emit(Opcode::kMark);
    add_storage(tensor, type);
    out.integer(view.offset);
    out.tuple(view.sizes);
    out.tuple(view.strides);
    out.boolean(false);                        // requires_grad
    out.global("collections", "OrderedDict");  // hooks
    out.emit(Opcode::kEmptyTuple);
    out.emit(Opcode::kReduce);
    if (untyped) out.global("torch", type.torch);
    out.emit(Opcode::kTuple);
    out.emit(Opcode::kReduce);
  }

  void add_storage(const at::Tensor& tensor, const ElementType& type) {
    const bool untyped = type.storage.empty();
    out.emit(Opcode::kMark);
    out.text("storage");
    out.global(untyped ? "torch.storage" : "torch", untyped ? "UntypedStorage" : type.storage);
    out.text(std::to_string(tensors.size()));
    out.text("cpu");
    out.integer(untyped ? tensor.nbytes() : tensor.numel());
    out.emit(Opcode::kTuple);
    out.emit(Opcode::kBinPersId);
    tensors.push_back(tensor);
  }
};

/// LibTorch's zip writer, which aligns records so that torch.load can map them.
class ZipWriter {
 public:
  explicit ZipWriter(const std::filesystem::path& file)
      : file_(file), zip_([this](const void* data, size_t size) { return append(data, size); }) {}

  void add(const std::string& record, const void* data, size_t size) {
    zip_.writeRecord(record, data, size);
    check();
  }

  void finish() {
    zip_.writeEndOfFile();
    check();
  }

 private:
  // LibTorch never learns of a failure: its destructor writes too, and would throw.
  size_t append(const void* data, size_t size) {
    try {
      if (!failure_) file_.append({static_cast<const char*>(data), size});
    } catch (const RunError& error) {
      failure_ = error.problems().front();
    }
    pulse::beat();
    return size;
  }

  void check() const {
    if (failure_) throw RunError(*failure_);
  }

  AppendFile file_;
  std::optional<Problem> failure_;
  caffe2::serialize::PyTorchStreamWriter zip_;
};

void write_archive(const std::filesystem::path& file, const Node& content,
                   const std::map<std::string, PythonClass>& classes) {
  Packer packer{.classes = classes};
  packer.pack(content);
  const std::string pickled = std::move(packer.out).finish();
  const std::string byte_order = "little";

  ZipWriter zip(file);
  zip.add("data.pkl", pickled.data(), pickled.size());
  zip.add("byteorder", byte_order.data(), byte_order.size());
  for (size_t key = 0; key < packer.tensors.size(); ++key) {
    // A contiguous view on the host is written from where it lies.
    const at::Tensor host =
        packer.tensors[key].detach().resolve_conj().resolve_neg().contiguous().cpu();
    zip.add(fmt::format("data/{}", key), host.const_data_ptr(), host.nbytes());
  }
  zip.finish();
}

/// write_atomically(), with errors that name `file` in place of its temporary file, which is gone.
void write_as(const std::filesystem::path& file,
              const std::function<void(const std::filesystem::path&)>& fill) {
  try {
    write_atomically(file, fill);
  } catch (const RunError& error) {
    Problem problem = error.problems().front();
    if (problem.where.empty() || problem.where.starts_with(file.string()))
      problem.where = file.string();
    throw RunError(std::move(problem));
  }
}

}  // namespace

void write(const std::filesystem::path& file, const Node& content) {
  write_with_objects(file, content, {});
}

void write(const std::filesystem::path& file, const Node& content,
           const std::function<void(const std::filesystem::path&)>& before_naming) {
  write_as(file, [&](const std::filesystem::path& partial) {
    write_archive(partial, content, {});
    before_naming(partial);
  });
}

void write_with_objects(const std::filesystem::path& file, const Node& content,
                        const std::map<std::string, PythonClass>& classes) {
  write_as(file,
           [&](const std::filesystem::path& partial) { write_archive(partial, content, classes); });
}

}  // namespace fairtrain::checkpoint
