# @package _global_

model:
  mask_prob: 0.5
  mask_channel_prob: 0.1
optimization:
  max_update: 320000
  lr: [1e-5]
