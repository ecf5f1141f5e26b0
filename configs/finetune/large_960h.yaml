# wav2vec 2.0 Large on 960 hours of transcribed speech.

defaults:
  - parts/ctc
  - parts/large_model
  - _self_

optimization:
  max_update: 320000
  lr: [3e-5]
  update_freq: [1]
distributed_training:
  distributed_world_size: 24
model:
  mask_prob: 0.5
  mask_channel_prob: 0.25
