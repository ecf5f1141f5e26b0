# @package _global_
model:
  decoder_layers: 9
  decoder_embed_dim: 1024
  decoder_ffn_embed_dim: 4096
  decoder_attention_heads: 8
