# A model of 542,052 parameters learns real spoken digits from random weights.
# fairseq 0.12.3 reached 5.7% WER with these settings, in one run of 10 minutes on two cores.
# fairtrain must reach 10% or less.
common:
  log_interval: 100
checkpoint:
  no_epoch_checkpoints: true
  best_checkpoint_metric: wer
  save_interval: 1000
task:
  _name: audio_finetuning
  data: ???
  normalize: true
  labels: ltr
dataset:
  batch_size: 16
  validate_interval: 3
distributed_training:
  distributed_world_size: 1
criterion:
  _name: ctc
  zero_infinity: true
optimization:
  max_update: 3000
  lr: [0.001]
  sentence_avg: true
  clip_norm: 5
optimizer:
  _name: adam
  adam_betas: (0.9,0.98)
lr_scheduler:
  _name: tri_stage
  phase_ratio: [0.1, 0.4, 0.5]
  final_lr_scale: 0.05
model:
  _name: wav2vec_ctc
  apply_mask: false
  dropout: 0.1
  feature_grad_mult: 1.0
  w2v_args:
    model:
      extractor_mode: layer_norm
      conv_feature_layers: "[(64,10,5)] + [(64,3,2)]*4 + [(64,2,2)]*2"
      conv_bias: true
      conv_pos: 16
      conv_pos_groups: 4
      encoder_layers: 3
      encoder_embed_dim: 128
      encoder_ffn_embed_dim: 256
      encoder_attention_heads: 4
      layer_norm_first: true
