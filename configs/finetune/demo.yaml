# A very small model learns the bundled synthetic sample from random weights, on a CPU.
# With some other seeds it memorises the sentences instead, and errs on new ones.

defaults:
  - parts/ctc
  - _self_

common:
  fp16: false
  log_format: simple
  log_interval: 100
task:
  data: ${bundled:sample}
  normalize: true
dataset:
  batch_size: 8
  num_workers: 1
  validate_interval: 5
distributed_training:
  distributed_world_size: 1
model:
  w2v_path: null
  apply_mask: false
  layerdrop: 0.0
  activation_dropout: 0.0
  dropout: 0.1
  feature_grad_mult: 1.0
  w2v_args:
    model:
      extractor_mode: layer_norm
      conv_feature_layers: "[(32,40,20)] + [(64,3,2)] * 2 + [(64,2,2)] * 2"
      conv_bias: true
      conv_pos: 16
      conv_pos_groups: 4
      encoder_layers: 2
      encoder_embed_dim: 96
      encoder_ffn_embed_dim: 192
      encoder_attention_heads: 4
      layer_norm_first: true
optimization:
  max_update: 800
  lr: [2e-3]
  clip_norm: 5
checkpoint:
  save_interval: 5
