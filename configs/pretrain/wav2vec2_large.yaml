# wav2vec 2.0 Large, for tens of thousands of hours.

defaults:
  - wav2vec2_base
  - parts/large_model
  - _self_

task:
  max_sample_size: 320000
dataset:
  max_tokens: 1200000
  batch_size: 4
model:
  conv_bias: true
  dropout_features: 0.0
  latent_temp: [2, 0.1, 0.999995]
criterion:
  loss_weights: [0.1, 0]
optimization:
  max_update: 1000000
  lr: [5e-3]
