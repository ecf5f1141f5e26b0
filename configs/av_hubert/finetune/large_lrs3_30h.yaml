# Large, pre-trained on LRS3, on 30 hours of transcripts.
defaults:
  - parts/common
  - parts/large_decoder
  - _self_

model:
  freeze_finetune_updates: 14400

optimization:
  max_update: 18000

lr_scheduler:
  warmup_steps: 6000
  decay_steps: 12000
