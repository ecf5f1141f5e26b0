# wav2vec 2.0 Base, with 1.6 hours of audio in an update. Fewer GPUs than 64 accumulate to make the
# same updates.

defaults:
  - parts/common
  - _self_

task:
  _name: audio_pretraining
model:
  _name: wav2vec2
  quantize_targets: true
  dropout_features: 0.1
criterion:
  _name: wav2vec
  infonce: true
  loss_weights: [0.1, 10]
  log_keys: [prob_perplexity, code_perplexity, temp]
distributed_training:
  distributed_world_size: 64
