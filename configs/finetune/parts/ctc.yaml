# @package _global_
# What all CTC fine-tuning recipes share. task.normalize is left unset, so that it follows the model.

common:
  fp16: true
  log_format: json
  log_interval: 200

task:
  _name: audio_finetuning
  data: ???
  labels: ltr

dataset:
  num_workers: 6
  skip_invalid_size_inputs_valid_test: true

model:
  _name: wav2vec_ctc
  w2v_path: ???
  apply_mask: true
  mask_channel_length: 64
  layerdrop: 0.1
  activation_dropout: 0.1
  feature_grad_mult: 0.0

criterion:
  _name: ctc
  zero_infinity: true

optimization:
  sentence_avg: true

optimizer:
  _name: adam
  adam_betas: [0.9, 0.98]

lr_scheduler:
  _name: tri_stage
  phase_ratio: [0.1, 0.4, 0.5]
  final_lr_scale: 0.05

checkpoint:
  best_checkpoint_metric: wer
  no_epoch_checkpoints: true
