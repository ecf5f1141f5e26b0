# wav2vec 2.0 Base on 10 hours of transcribed speech.

defaults:
  - parts/ctc
  - parts/base_model
  - parts/few_labels
  - _self_

optimization:
  max_update: 20000
  lr: [5e-5]
model:
  mask_prob: 0.65
  mask_channel_prob: 0.5
  layerdrop: 0.05
checkpoint:
  save_interval_updates: 1000
