# @package _global_
# What the tiny recipes for clips share. `corpus` is the data's folder, and `chance` every dropout.
corpus: ???
chance: 0.1

common:
  log_interval: 1

task:
  _name: av_hubert_pretraining
  data: ${corpus}
  normalize: true
  stack_order_audio: 4
  image_crop_size: 24
  image_aug: true
  pad_audio: true

model:
  dropout: ${chance}
  attention_dropout: ${chance}
  activation_dropout: ${chance}
  dropout_input: ${chance}
  feature_grad_mult: 0.5

dataset:
  batch_size: 3

optimization:
  max_update: 6
  # At ten times this rate, rounding the first weights alone moves later losses by 2%.
  lr: [0.0002]
  clip_norm: 5

optimizer:
  adam_eps: 1e-4

checkpoint:
  no_epoch_checkpoints: true
