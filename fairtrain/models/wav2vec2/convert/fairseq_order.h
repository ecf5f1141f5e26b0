#pragma once

#include "fairtrain/core/parameters.h"

namespace fairtrain::wav2vec2 {

/// Lists a model's parameter names in the order of fairseq's checkpoints. The model adds its
/// weights in the order that a pass uses them, which is different.
inline void list_in_fairseq_order(Parameters& parameters) {
  parameters.order_names({"mask_emb", "label_embs_concat", "feature_extractor", "post_extract_proj",
                          "quantizer", "project_q", "encoder", "pos_conv", "layers", "layer_norm",
                          "target_glu", "final_proj", "k_proj", "v_proj", "q_proj", "out_proj"});
}

}  // namespace fairtrain::wav2vec2
