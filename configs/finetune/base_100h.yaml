# wav2vec 2.0 Base on 100 hours of transcribed speech.

defaults:
  - parts/ctc
  - parts/base_model
  - _self_

optimization:
  max_update: 80000
  lr: [3e-5]
model:
  mask_prob: 0.65
  mask_channel_prob: 0.5
