defaults:
  - shared
  - _self_
task:
  _name: sentence_prediction
  data: ${corpus}/pairs-bin
  num_classes: 3
  init_token: 0
  separator_token: 2
  max_positions: 22
  shorten_method: random_crop
criterion:
  _name: sentence_prediction
dataset:
  batch_size: 8
model:
  _name: roberta
  pooler_dropout: 0.1
  encoder_embed_dim: 32
  encoder_ffn_embed_dim: 48
  encoder_layers: 2
  encoder_attention_heads: 2
