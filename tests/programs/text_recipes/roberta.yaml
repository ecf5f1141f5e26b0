defaults:
  - shared
  - _self_
task:
  _name: masked_lm
  data: ${corpus}/documents-bin
  tokens_per_sample: 22
criterion: masked_lm
dataset:
  batch_size: 4
model:
  _name: roberta
  encoder_embed_dim: 32
  encoder_ffn_embed_dim: 48
  encoder_layers: 2
  encoder_attention_heads: 2
