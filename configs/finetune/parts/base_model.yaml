# @package _global_
# Base: 200 s of audio in a batch, and 8 batches in an update.

dataset:
  max_tokens: 3200000
distributed_training:
  distributed_world_size: 2
optimization:
  update_freq: [4]
