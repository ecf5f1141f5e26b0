// LibTorch's ops on the stand-in device. Each op that has a CUDA kernel is checked against CUDA's
// rules, recorded, and computed by its CPU kernel. Every other op is made of those, as on a GPU.

#include <algorithm>
#include <set>

#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "tests/stand_in/backend.h"

namespace fairtrain::stand_in {
namespace {

using c10::DispatchKey;
using Names = std::set<std::string, std::less<>>;

/// Beside the pointwise ops, these take a host tensor of no dimensions as a plain number.
const Names kTakeHostNumbers = {"fill_", "index_fill_", "masked_fill_", "_index_put_impl_"};
/// These take their indices from the host too, by a blocking upload.
const Names kIndexing = {"index", "_index_put_impl_"};
/// These upload their lengths from memory that is not pinned.
const Names kUploadLengths = {"_ctc_loss", "_ctc_loss_backward"};
const Names kOverwrite = {"fill_", "zero_", "bernoulli_", "exponential_", "normal_", "uniform_"};
const Names kProducts = {"mm", "bmm", "addmm", "addmm_", "baddbmm", "baddbmm_"};

const c10::DispatchKeySet kDeviceKeys(DispatchKey::PrivateUse1);

at::Tensor device_empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                        std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                        std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, device_allocator(), kDeviceKeys,
                                   dtype.value_or(at::kFloat), format);
}

at::Tensor device_empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                                std::optional<at::ScalarType> dtype,
                                std::optional<at::Layout> /*layout*/,
                                std::optional<at::Device> /*device*/,
                                std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(sizes, strides, device_allocator(), kDeviceKeys,
                                           dtype.value_or(at::kFloat));
}

at::Tensor& device_copy(at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  if (to.numel() == 0) return to;
  if (!is_skipped({to})) host_alias(to).copy_(host_alias(from));
  record_launch(to.is_cpu() ? "download" : (from.is_cpu() ? "upload" : "copy_"), {from}, {to});
  if (to.is_cpu()) {
    record_wait("a copy to the host");
  } else if (from.is_cpu() && !non_blocking) {
    record_wait("a blocking upload");
  } else if (from.is_cpu() && !(is_pinned(from) && from.is_contiguous())) {
    // CUDA first gathers a strided tensor into memory that is not pinned.
    record_wait("an upload from memory that is not pinned");
  }
  return to;
}

/// `value` with `change` applied to each tensor in it.
c10::IValue map_tensors(const c10::IValue& value,
                        const std::function<at::Tensor(const at::Tensor&)>& change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isList()) return value;
  c10::impl::GenericList list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) list.set(i, map_tensors(list.get(i), change));
  return list;
}

Tensors tensors_in(const c10::IValue& value) {
  Tensors tensors;
  map_tensors(value, [&](const at::Tensor& tensor) { return tensors.emplace_back(tensor); });
  return tensors;
}

at::Tensor shape_only(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::detail::empty_strided_meta(tensor.sizes(), tensor.strides(), tensor.scalar_type());
}

/// Whether cuBLAS can read the matrices as they lie. LibTorch copies them otherwise.
bool suits_cublas(const at::Tensor& x) {
  return (x.dim() == 2 && x.is_non_overlapping_and_dense()) ||
         (x.stride(-1) == 1 && x.stride(-2) >= x.size(-1)) ||
         (x.stride(-2) == 1 && x.stride(-1) >= x.size(-2));
}

/// One call of an op on the device.
class OperatorCall {
 public:
  OperatorCall(const c10::OperatorHandle& op, torch::jit::Stack arguments)
      : op_(op),
        name_(op.schema().name().substr(std::string_view("aten::").size())),
        arguments_(std::move(arguments)) {
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const c10::Argument& declared = op.schema().arguments()[i];
      for (const at::Tensor& tensor : tensors_in(arguments_[i])) take(declared, tensor);
    }
  }

  torch::jit::Stack run() {
    torch::jit::Stack results = compute();
    const auto is_empty = [](const at::Tensor& tensor) { return tensor.numel() == 0; };
    if (!std::ranges::all_of(written_, is_empty)) record_launch(name_, read_, written_);
    if (waits()) record_wait(name_);
    return results;
  }

 private:
  static bool is_written(const c10::Argument& declared) {
    return declared.alias_info() != nullptr && declared.alias_info()->isWrite();
  }

  void take(const c10::Argument& declared, const at::Tensor& tensor) {
    if (declared.name() == "indices" && kIndexing.contains(name_)) {
      // A mask is turned into positions, whose number the host must learn.
      index_waits_ = index_waits_ || tensor.is_cpu() || tensor.scalar_type() == at::kBool;
    } else if (tensor.is_cpu()) {
      const bool is_number = tensor.dim() == 0 && !is_written(declared) &&
                             (op_.hasTag(at::Tag::pointwise) || kTakeHostNumbers.contains(name_));
      TORCH_CHECK(is_number, name_, " was given the host tensor '", declared.name(), "' of shape ",
                  tensor.sizes(), " beside tensors on the device");
      return;
    }
    const bool is_addend = declared.name() == "self" && !name_.ends_with('_') &&
                           name_.find("add") != std::string::npos;
    if (kProducts.contains(name_) && !is_addend && tensor.numel() > 0 && !suits_cublas(tensor)) {
      record_launch("copy for cuBLAS", {tensor},
                    {device_empty(tensor.sizes(), tensor.scalar_type(), {}, {}, {}, {})});
    }
    if (is_written(declared)) written_.push_back(tensor);
    const bool overwritten =
        declared.is_out() || (is_written(declared) && kOverwrite.contains(name_));
    if (!overwritten) read_.push_back(tensor);
  }

  bool waits() const {
    if (kIndexing.contains(name_)) return index_waits_;
    return op_.hasTag(at::Tag::data_dependent_output) ||
           op_.hasTag(at::Tag::dynamic_output_shape) || kUploadLengths.contains(name_);
  }

  torch::jit::Stack compute() {
    const bool skipped = !waits() && (is_skipped(read_) || is_skipped(written_));
    const bool by_shape = skipped && op_.hasKernelForDispatchKey(DispatchKey::Meta);
    torch::jit::Stack stack;
    for (const c10::IValue& argument : arguments_) {
      stack.push_back(argument.isDevice()
                          ? c10::IValue(at::Device(at::kCPU))
                          : map_tensors(argument, by_shape ? shape_only : host_alias));
    }
    // An op that only changes its arguments needs no kernel to tell the shape of a result.
    const auto& returns = op_.schema().returns();
    if (by_shape || !skipped || !std::ranges::all_of(returns, is_written)) {
      op_.redispatchBoxed(c10::DispatchKeySet(by_shape ? DispatchKey::Meta : DispatchKey::CPU),
                          &stack);
    }
    torch::jit::Stack results;
    for (size_t i = 0; i < returns.size(); ++i) {
      results.push_back(is_written(returns[i]) ? changed_argument(returns[i], stack[i], skipped)
                                               : new_result(stack[i], skipped));
    }
    return results;
  }

  c10::IValue new_result(const c10::IValue& computed, bool skipped) {
    return map_tensors(computed, [&](const at::Tensor& host) {
      written_.push_back(
          device_empty_strided(host.sizes(), host.strides(), host.scalar_type(), {}, {}, {}));
      if (!skipped) host_alias(written_.back()).copy_(host);
      return written_.back();
    });
  }

  /// The argument that an in-place op returns. One that was an empty `out` takes the result's size.
  c10::IValue changed_argument(const c10::Argument& returned, const c10::IValue& computed,
                               bool skipped) const {
    const auto& declared = op_.schema().arguments();
    const auto found = std::ranges::find_if(declared, [&](const c10::Argument& argument) {
      return is_written(argument) && *argument.alias_info() == *returned.alias_info();
    });
    const at::Tensor& tensor = arguments_[found - declared.begin()].toTensor();
    if (found->is_out() && tensor.sizes() != computed.toTensor().sizes()) {
      tensor.resize_(computed.toTensor().sizes());
      if (!skipped) host_alias(tensor).copy_(computed.toTensor());
    }
    return tensor;
  }

  const c10::OperatorHandle& op_;
  std::string name_;
  torch::jit::Stack arguments_;
  Tensors read_;
  Tensors written_;
  bool index_waits_ = false;
};

void launch_operator(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  OperatorCall call(op, torch::jit::pop(*stack, op.schema().arguments().size()));
  for (c10::IValue& result : call.run()) stack->push_back(std::move(result));
}

/// The CPU's kernel for a view touches only sizes and strides, so it serves any device.
void make_view(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
}

bool is_view(const c10::OperatorHandle& op) {
  return op.hasTag(at::Tag::inplace_view) ||
         std::ranges::any_of(op.schema().returns(), [](const c10::Argument& result) {
           return result.alias_info() != nullptr && !result.alias_info()->isWrite();
         });
}

}  // namespace

void register_operators() {
  static torch::Library library(torch::Library::IMPL, "aten", DispatchKey::PrivateUse1, __FILE__,
                                __LINE__);
  library.impl("empty.memory_format", device_empty);
  library.impl("empty_strided", device_empty_strided);
  library.impl("copy_", device_copy);

  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  // A LibTorch without CUDA has only the CPU's kernels to go by.
  const bool knows_cuda =
      dispatcher.findSchemaOrThrow("aten::mm", "").hasKernelForDispatchKey(DispatchKey::CUDA);
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    // These two choose among cuDNN's kernels themselves, and count as one launch.
    const bool convolves =
        name.overload_name.empty() &&
        (name.name == "aten::convolution" || name.name == "aten::convolution_backward");
    if (!op || name.getNamespace() != "aten" ||
        op->hasKernelForDispatchKey(DispatchKey::PrivateUse1) ||
        !(convolves ||
          op->hasKernelForDispatchKey(knows_cuda ? DispatchKey::CUDA : DispatchKey::CPU))) {
      continue;
    }
    library.impl(c10::toString(name).c_str(),
                 is_view(*op) ? torch::CppFunction::makeFromBoxedFunction<make_view>()
                              : torch::CppFunction::makeFromBoxedFunction<launch_operator>());
  }
}

}  // namespace fairtrain::stand_in
