# @package _global_
# What K-wav2vec's recipes share: Base, with 8 batches of 200 s in an update.

task:
  _name: audio_pretraining
  del_silence: true
dataset:
  max_tokens: 3200000
  valid_subset: dev
distributed_training:
  distributed_world_size: 4
  ddp_backend: no_c10d
optimization:
  update_freq: [2]
