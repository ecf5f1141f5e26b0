# wav2vec 2.0 Large on 10 minutes of transcribed speech.

defaults:
  - parts/ctc
  - parts/large_model
  - parts/few_labels
  - _self_

optimization:
  max_update: 13000
  lr: [1e-4]
model:
  mask_prob: 0.65
  mask_channel_prob: 0.25
checkpoint:
  save_interval_updates: 50
