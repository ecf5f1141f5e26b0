# What digits_wav2vec2.yaml and digits_hubert.yaml share.
common:
  log_interval: 250
checkpoint:
  no_epoch_checkpoints: true
  save_interval: 1000
task:
  data: ???
  normalize: true
  max_sample_size: 16000
dataset:
  batch_size: 16
  validate_interval: 3
optimization:
  max_update: 2500
  lr: [0.001]
  clip_norm: 5
optimizer:
  _name: adam
  adam_betas: [0.9, 0.98]
lr_scheduler:
  _name: polynomial_decay
  warmup_updates: 250
model:
  mask_length: 3
  mask_prob: 0.5
  final_dim: 64
  attention_dropout: 0
  encoder_layerdrop: 0
  extractor_mode: layer_norm
  conv_feature_layers: "[(64,10,5)] + [(64,3,2)]*4 + [(64,2,2)]*2"
  conv_bias: true
  conv_pos: 16
  conv_pos_groups: 4
  encoder_layers: 3
  encoder_embed_dim: 128
  encoder_ffn_embed_dim: 256
  encoder_attention_heads: 4
  layer_norm_first: true
