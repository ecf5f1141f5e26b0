# Base, pre-trained on LRS3, on 433 hours of transcripts.
defaults:
  - parts/common
  - _self_

model:
  freeze_finetune_updates: 60000

optimization:
  max_update: 120000

lr_scheduler:
  warmup_steps: 40000
  decay_steps: 80000
