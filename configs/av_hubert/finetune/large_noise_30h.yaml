# Large, pre-trained with noise, on 30 hours of transcripts.
defaults:
  - parts/common
  - parts/large_decoder
  - parts/noise
  - _self_

model:
  freeze_finetune_updates: 30000

optimization:
  max_update: 18000

lr_scheduler:
  warmup_steps: 6000
  decay_steps: 18000
