# @package _global_
# Large: 80 s of audio in a batch, and 20 batches in an update.

dataset:
  max_tokens: 1280000
distributed_training:
  distributed_world_size: 4
optimization:
  update_freq: [5]
model:
  freeze_finetune_updates: 10000
