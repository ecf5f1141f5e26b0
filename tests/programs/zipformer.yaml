# A tiny Zipformer with both heads, and with every random choice switched on.
common:
  log_interval: 1
  log_format: json
  tensorboard_logdir: null

task:
  num_buckets: 2
  drop_last: false
  spec_aug_time_warp_factor: 10
  enable_musan: true
  noise_subset: valid

dataset:
  batch_size: 3

optimization:
  max_update: 6
  average_period: 2

model:
  _name: zipformer
  front_end_channels: [8, 8, 8]
  downsampling_factor: [1, 2]
  num_encoder_layers: [1, 2]
  encoder_dim: [8, 16]
  encoder_unmasked_dim: 8
  feedforward_dim: 32
  num_heads: 2
  query_head_dim: 4
  value_head_dim: 3
  pos_head_dim: 2
  pos_dim: 8
  cnn_module_kernel: 5
  decoder_dim: 8
  joiner_dim: 8
  use_ctc: true
  causal: true
  chunk_size: [8, 16, -1]
  left_context_frames: [16, -1]
