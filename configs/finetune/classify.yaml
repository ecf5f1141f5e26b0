# A class for each utterance, such as its language or its speaker. See docs/classification.md.
common:
  fp16: true
  log_interval: 50

task:
  _name: audio_classification
  data: ???
  labels: label

dataset:
  max_tokens: 1600000
  batch_size: 16
  skip_invalid_size_inputs_valid_test: true

model:
  _name: wav2vec_classifier
  w2v_path: ???
  dropout: 0.1
  attention_dropout: 0.1

criterion:
  _name: sentence_prediction

optimization:
  max_update: 2000
  lr: [0.0001]
  head_lr_scale: 10
  clip_norm: 5

optimizer:
  _name: adam
  adam_betas: [0.9, 0.98]

lr_scheduler:
  _name: tri_stage
  phase_ratio: [0.1, 0.4, 0.5]
  final_lr_scale: 0.05

checkpoint:
  best_checkpoint_metric: accuracy
  maximize_best_checkpoint_metric: true
  no_epoch_checkpoints: true
