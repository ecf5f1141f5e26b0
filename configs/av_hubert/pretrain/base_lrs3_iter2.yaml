# Base on LRS3: iterations 2 to 4, which mask the fused features.
defaults:
  - base_lrs3_iter5
  - _self_

model:
  masking_type: feature
  mask_prob_image: 0.8
  mask_length_image: 10
  modality_dropout: 0
