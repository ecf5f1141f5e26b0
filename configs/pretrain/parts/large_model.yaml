# @package _global_
# Large has a norm in every block of the front end and before every block of the transformer. That
# keeps it stable with no dropout and with the front end's whole gradient.

task:
  normalize: true

model:
  extractor_mode: layer_norm
  layer_norm_first: true
  encoder_layers: 24
  encoder_embed_dim: 1024
  encoder_ffn_embed_dim: 4096
  encoder_attention_heads: 16
  final_dim: 768
  encoder_layerdrop: 0.0
  dropout: 0.0
  dropout_input: 0.0
  attention_dropout: 0.0
  feature_grad_mult: 1.0

distributed_training:
  distributed_world_size: 128
