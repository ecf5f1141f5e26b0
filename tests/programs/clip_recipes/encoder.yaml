encoder_layers: 2
encoder_embed_dim: 16
encoder_ffn_embed_dim: 24
encoder_attention_heads: 2
conv_pos: 8
conv_pos_groups: 4
layer_norm_first: true
resnet_widths: [4, 6, 8, 10]
