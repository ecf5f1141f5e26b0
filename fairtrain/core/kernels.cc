#include "fairtrain/core/kernels.h"

namespace fairtrain {

std::string_view name_of(TunedOp op) {
  switch (op) {
    case TunedOp::kFirstConvolution:
      return "first_convolution";
    case TunedOp::kStridedConvolution:
      return "strided_convolution";
    case TunedOp::kNormGelu:
      return "norm_gelu";
    case TunedOp::kLinear:
      return "linear";
    case TunedOp::kBiasGelu:
      return "bias_gelu";
    case TunedOp::kResidualNorm:
      return "residual_norm";
    case TunedOp::kAttention:
      return "attention";
    case TunedOp::kCtc:
      return "ctc";
    case TunedOp::kSwoosh:
      return "swoosh";
    case TunedOp::kLattice:
      return "lattice";
    case TunedOp::kAdam:
      break;
  }
  return "adam";
}

}  // namespace fairtrain
