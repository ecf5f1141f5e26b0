# Large on LRS3: the last iteration.
defaults:
  - parts/common
  - _self_

distributed_training:
  distributed_world_size: 64

model:
  encoder_layers: 24
  encoder_embed_dim: 1024
  encoder_ffn_embed_dim: 4096
  encoder_attention_heads: 16

criterion:
  pred_nomask_weight: 1
