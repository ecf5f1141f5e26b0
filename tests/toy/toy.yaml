# An epoch has 8 batches.
common:
  log_format: json
  log_interval: 1
  cpu: true
task:
  _name: reversal
dataset:
  batch_size: 8
model:
  _name: reverser
  dropout: 0.1
  layerdrop: 0.3
criterion:
  _name: toy_cross_entropy
optimization:
  max_update: 6
  lr: [0.01]
optimizer:
  _name: scaled_momentum
checkpoint:
  best_checkpoint_metric: accuracy
  maximize_best_checkpoint_metric: true
  no_epoch_checkpoints: true
