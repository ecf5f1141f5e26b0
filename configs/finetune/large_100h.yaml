# wav2vec 2.0 Large on 100 hours of transcribed speech.

defaults:
  - parts/ctc
  - parts/large_model
  - _self_

optimization:
  max_update: 80000
  lr: [3e-5]
model:
  mask_prob: 0.5
  mask_channel_prob: 0.5
