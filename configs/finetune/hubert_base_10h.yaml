# HuBERT Base on 10 hours of transcribed speech.

defaults:
  - parts/ctc
  - _self_

task:
  _name: hubert_pretraining
  fine_tuning: true
  labels: [ltr]
dataset:
  max_tokens: 3200000
  validate_after_updates: ${model.freeze_finetune_updates}
  validate_interval: 5
distributed_training:
  distributed_world_size: 1
model:
  _name: hubert_ctc
  mask_prob: 0.75
  mask_channel_prob: 0.5
  freeze_finetune_updates: 10000
optimization:
  max_update: 25000
  lr: [2e-5]
lr_scheduler:
  phase_ratio: null
  warmup_steps: 8000
  decay_steps: 72000
checkpoint:
  save_interval: 5
