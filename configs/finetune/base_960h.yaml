# wav2vec 2.0 Base on 960 hours of transcribed speech.

defaults:
  - parts/ctc
  - parts/base_model
  - _self_

optimization:
  max_update: 320000
  lr: [1e-4]
  update_freq: [1]
distributed_training:
  distributed_world_size: 8
model:
  mask_prob: 0.5
  mask_channel_prob: 0.1
