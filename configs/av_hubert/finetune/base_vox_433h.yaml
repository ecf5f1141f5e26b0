# Base, pre-trained on LRS3 and VoxCeleb2, on 433 hours of transcripts.
defaults:
  - parts/common
  - _self_

model:
  freeze_finetune_updates: 22500

optimization:
  max_update: 45000

lr_scheduler:
  warmup_steps: 15000
  decay_steps: 30000
