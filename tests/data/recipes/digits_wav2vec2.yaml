# Pre-trains the encoder of digits.yaml as wav2vec 2.0. A digit has about 20 frames, hence the short
# masks and few negatives.
defaults:
  - digits_pre_training
  - _self_
task:
  _name: audio_pretraining
model:
  _name: wav2vec2
  quantize_targets: true
  latent_vars: 32
  latent_temp: [2, 0.5, 0.999]
  num_negatives: 10
  cross_sample_negatives: 40
criterion:
  _name: wav2vec
  infonce: true
  loss_weights: [0.1, 0]
  log_keys: [code_perplexity]
