# Large, pre-trained with noise, on 433 hours of transcripts.
defaults:
  - parts/common
  - parts/large_decoder
  - parts/noise
  - _self_

model:
  freeze_finetune_updates: 48000

optimization:
  max_update: 60000

lr_scheduler:
  warmup_steps: 20000
  decay_steps: 40000
