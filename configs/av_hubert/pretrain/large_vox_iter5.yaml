# Large on LRS3 and VoxCeleb2: the last iteration.
defaults:
  - large_lrs3_iter5
  - _self_

optimization:
  max_update: 600000

lr_scheduler:
  warmup_updates: 48000
