defaults:
  - shared
  - _self_
task:
  data: ${corpus}/summaries-bin
  truncate_source: true
  max_source_positions: 26
  max_target_positions: 26
dataset:
  batch_size: 8
model:
  _name: bart_base
  encoder_embed_dim: 32
  encoder_ffn_embed_dim: 48
  encoder_layers: 2
  encoder_attention_heads: 2
  decoder_layers: 2
  decoder_attention_heads: 2
