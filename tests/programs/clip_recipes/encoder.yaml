encoder_layers: 2
encoder_embed_dim: 16
encoder_ffn_embed_dim: 24
encoder_attention_heads: 2
conv_pos: 8
conv_pos_groups: 4
layer_norm_first: true
# On a CPU, LibTorch pads a narrower stem to 16 channels, which the memory plan does not count.
resnet_widths: [16, 6, 8, 10]
