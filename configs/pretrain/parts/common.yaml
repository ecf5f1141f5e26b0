# @package _global_
# What all pre-training recipes share.

common:
  fp16: true
  log_format: json
  log_interval: 200

task:
  data: ???
  min_sample_size: 32000
  max_sample_size: 250000

dataset:
  num_workers: 6
  max_tokens: 1400000
  skip_invalid_size_inputs_valid_test: true

optimization:
  max_update: 400000
  lr: [5e-4]

optimizer:
  _name: adam
  adam_betas: [0.9, 0.98]
  adam_eps: 1e-6
  weight_decay: 0.01

lr_scheduler:
  _name: polynomial_decay
  warmup_updates: 32000

checkpoint:
  save_interval_updates: 25000
  keep_interval_updates: 1
  no_epoch_checkpoints: true

# Base's. Its shape is the default, and is left unstated so that a run may start from any model.
model:
  final_dim: 256
  encoder_layerdrop: 0.05
  dropout_input: 0.1
  feature_grad_mult: 0.1
