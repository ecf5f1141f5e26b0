corpus: ???
common:
  log_format: json
  log_interval: 1
  cpu: true
dataset:
  required_batch_size_multiple: 1
  skip_invalid_size_inputs_valid_test: true
optimization:
  max_update: 6
  lr: [0.003]
optimizer:
  adam_eps: 1e-6
checkpoint:
  no_epoch_checkpoints: true
model:
  dropout: 0.1
  attention_dropout: 0.1
  activation_dropout: 0.1
  encoder_layerdrop: 0.3
