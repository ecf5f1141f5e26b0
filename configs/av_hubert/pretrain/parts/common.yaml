# @package _global_
# What all pre-training recipes share. The masks are those of the last iteration.
common:
  fp16: true
  seed: 1337
  log_format: json
  log_interval: 200

distributed_training:
  distributed_world_size: 32

task:
  _name: av_hubert_pretraining
  data: ???
  labels: [km]
  label_rate: ${model.label_rate}
  normalize: true
  stack_order_audio: 4
  image_aug: true
  min_sample_size: 5
  max_sample_size: 2000
  max_trim_sample_size: 400

# Base's. Its sizes are the default, and are left unstated so that a run may start from any model.
model:
  _name: av_hubert
  label_rate: 25
  layer_norm_first: true
  final_dim: 256
  untie_final_proj: true
  feature_grad_mult: 0.1
  dropout_input: 0.1
  encoder_layerdrop: 0.05
  selection_type: same_seq
  mask_prob_image: 0.3
  mask_length_image: 5
  mask_prob_audio: 0.8
  mask_length_audio: 10
  modality_dropout: 0.5
  audio_dropout: 0.5

criterion:
  _name: av_hubert
  loss_weights: [10]

dataset:
  num_workers: 6
  max_tokens: 1000
  skip_invalid_size_inputs_valid_test: true
  validate_interval: 5
  validate_interval_updates: 10000

optimization:
  max_update: 400000
  lr: [0.002]
  clip_norm: 10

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
