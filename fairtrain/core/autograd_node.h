#pragma once

#include <memory>
#include <type_traits>

#include <torch/csrc/autograd/function.h>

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

}  // namespace fairtrain
