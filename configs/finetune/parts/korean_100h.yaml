# @package _global_

model:
  freeze_finetune_updates: 10000
  mask_prob: 0.65
  mask_channel_prob: 0.5
optimization:
  max_update: 80000
  lr: [3e-5]
