defaults:
  - shared
  - encoder@model
  - _self_

task:
  labels: [km]
  label_rate: 25

model:
  _name: av_hubert
  encoder_layerdrop: 0.2
  final_dim: 8
  selection_type: same_seq
  mask_prob_image: 0.3
  mask_length_image: 2
  mask_prob_audio: 0.4
  mask_length_audio: 3
  modality_dropout: 0.5
  audio_dropout: 0.5

criterion:
  loss_weights: [1]
