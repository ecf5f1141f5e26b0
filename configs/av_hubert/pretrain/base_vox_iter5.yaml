# Base on LRS3 and VoxCeleb2: the last iteration.
defaults:
  - parts/common
  - _self_

optimization:
  max_update: 800000

lr_scheduler:
  warmup_updates: 64000
