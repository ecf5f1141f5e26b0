# @package _global_
# What all fine-tuning recipes share: lip reading, with Base's decoder.
common:
  fp16: true
  seed: 1337
  log_format: json
  log_interval: 200

distributed_training:
  distributed_world_size: 8

task:
  _name: av_hubert_pretraining
  data: ???
  tokenizer_bpe_model: ???
  fine_tuning: true
  is_s2s: true
  labels: [wrd]
  modalities: [video]
  normalize: true
  stack_order_audio: 4
  image_aug: true
  pad_audio: true
  random_crop: false
  max_sample_size: 500

model:
  _name: av_hubert_seq2seq
  w2v_path: ???
  layerdrop: 0.1
  activation_dropout: 0.1
  feature_grad_mult: 1.0
  decoder_normalize_before: true
  share_decoder_input_output_embed: true
  decoder_dropout: 0.1
  decoder_activation_dropout: 0.1

criterion:
  _name: label_smoothed_cross_entropy
  label_smoothing: 0.1
  report_accuracy: true

dataset:
  num_workers: 6
  max_tokens: 1000
  validate_interval: 2

optimization:
  lr: [0.001]
  sentence_avg: true

optimizer:
  _name: adam
  adam_betas: [0.9, 0.98]

lr_scheduler:
  _name: tri_stage
  final_lr_scale: 0.05

checkpoint:
  save_interval: 2
  no_epoch_checkpoints: true
  best_checkpoint_metric: accuracy
  maximize_best_checkpoint_metric: true
