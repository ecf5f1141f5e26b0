# A Zipformer of 1.8 million weights, for minutes of speech and a CPU. It can stream. icefall's
# schedules are shortened to suit a run of about a thousand updates.
#
#   fairtrain-train --config-dir configs/zipformer --config-name little_data \
#       task.data=DIR task.bpe_model=DIR/sentencepiece.model
model:
  _name: zipformer
  downsampling_factor: [1, 2, 4]
  num_encoder_layers: 1
  encoder_dim: 128
  encoder_unmasked_dim: 96
  feedforward_dim: 256
  num_heads: 4
  cnn_module_kernel: 15
  decoder_dim: 128
  joiner_dim: 128
  causal: true
  chunk_size: [16, 32]
  left_context_frames: [64]
  ref_duration: 1

dataset:
  max_duration: 15

criterion:
  warm_step: 200

optimization:
  lr: [0.03]
  max_epoch: 12
  average_period: 10

lr_scheduler:
  warmup_updates: 100
  lr_batches: 500

checkpoint:
  best_checkpoint_metric: wer
