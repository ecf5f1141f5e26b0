# Base, pre-trained with noise, on 30 hours of transcripts.
defaults:
  - parts/common
  - parts/noise
  - _self_

model:
  freeze_finetune_updates: 24000

optimization:
  max_update: 30000

lr_scheduler:
  warmup_steps: 10000
  decay_steps: 20000
