# HuBERT Base. fairtrain-units makes the labels, and prints the overrides that name them.

defaults:
  - parts/common
  - _self_

task:
  _name: hubert_pretraining
  labels: [km]
  label_rate: ${model.label_rate}
model:
  _name: hubert
  label_rate: ???
  mask_prob: 0.8
  untie_final_proj: true
criterion:
  _name: hubert
  loss_weights: [10]
dataset:
  validate_interval: 5
  validate_interval_updates: 10000
optimization:
  clip_norm: 10
distributed_training:
  distributed_world_size: 32
