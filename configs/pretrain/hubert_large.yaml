# HuBERT Large. Its labels usually come from layer 9 of a Base model's second round.

defaults:
  - hubert_base
  - parts/large_model
  - _self_

dataset:
  max_tokens: 900000
optimization:
  lr: [1.5e-3]
  clip_norm: 1
