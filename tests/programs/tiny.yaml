# The tests' run. On the reference corpus an epoch has 8 batches.
common:
  log_format: json
  log_interval: 1
  cpu: true
task:
  _name: audio_finetuning
  data: ???
  labels: ltr
dataset:
  batch_size: 3
model:
  _name: wav2vec_ctc
  w2v_path: ???
  apply_mask: true
  mask_prob: 0.3
  mask_length: 3
  mask_channel_prob: 0.2
  mask_channel_length: 4
  layerdrop: 0.3
  dropout: 0.1
  dropout_input: 0.1
  attention_dropout: 0.1
  activation_dropout: 0.1
  final_dropout: 0.1
  feature_grad_mult: 0.5
  freeze_finetune_updates: 2
criterion:
  _name: ctc
optimization:
  max_update: 6
  lr: [0.001]
  clip_norm: 5
optimizer:
  _name: adam
  adam_betas: [0.9, 0.98]
  adam_eps: 1e-6
  weight_decay: 0.01
lr_scheduler:
  _name: inverse_sqrt
  warmup_updates: 3
checkpoint:
  best_checkpoint_metric: wer
  no_epoch_checkpoints: true
