# What the tests' runs share: two updates of three microbatches, a validation and a checkpoint.
common:
  log_interval: 1
  fp16_init_scale: 4
dataset:
  batch_size: 2
optimization:
  max_update: 2
  update_freq: [3]
  lr: [0.003]
  clip_norm: 5
optimizer:
  adam_eps: 1e-4
  weight_decay: 0.01
model:
  mask_prob: 0.5
  mask_length: 3
  mask_channel_prob: 0.2
  mask_channel_length: 4
  dropout: 0
  attention_dropout: 0
checkpoint:
  no_epoch_checkpoints: true
