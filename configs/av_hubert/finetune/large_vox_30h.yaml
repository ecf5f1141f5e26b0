# Large, pre-trained on LRS3 and VoxCeleb2, on 30 hours of transcripts.
defaults:
  - parts/common
  - parts/large_decoder
  - _self_

model:
  freeze_finetune_updates: 30000

optimization:
  max_update: 30000

lr_scheduler:
  warmup_steps: 10000
  decay_steps: 20000
