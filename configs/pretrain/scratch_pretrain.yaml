# K-wav2vec's pre-training: wav2vec 2.0 Base's updates, made by two GPUs.

defaults:
  - wav2vec2_base
  - _self_

dataset:
  valid_subset: dev
distributed_training:
  distributed_world_size: 2
optimization:
  update_freq: [32]
