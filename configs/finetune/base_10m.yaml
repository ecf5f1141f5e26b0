# wav2vec 2.0 Base on 10 minutes of transcribed speech.

defaults:
  - parts/ctc
  - parts/base_model
  - parts/few_labels
  - _self_

optimization:
  max_update: 13000
  lr: [5e-5]
model:
  mask_prob: 0.65
  mask_channel_prob: 0.25
checkpoint:
  save_interval_updates: 50
