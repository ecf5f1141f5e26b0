#pragma once

#include <memory>
#include <type_traits>

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/utils.h>

namespace fairtrain {

/// How this LibTorch holds the nodes of a backward pass: older ones by std::shared_ptr, newer ones
/// by c10::intrusive_ptr.
using AutogradNodePointer = decltype(torch::autograd::Edge::function);

template <class Node>
auto make_autograd_node() {
  if constexpr (std::is_base_of_v<c10::intrusive_ptr_target, Node>) {
    return c10::make_intrusive<Node>();
  } else {
    return std::make_shared<Node>();
  }
}

/// A copy of the first of `inputs`, whose backward pass goes through `node` to all of them.
inline at::Tensor with_backward_node(const AutogradNodePointer& node,
                                     const torch::autograd::variable_list& inputs) {
  node->set_next_edges(torch::autograd::collect_next_edges(inputs));
  at::Tensor result = inputs.front().detach().clone();
  torch::autograd::set_history(result, node);
  return result;
}

}  // namespace fairtrain
