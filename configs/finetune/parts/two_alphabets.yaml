# @package _global_
# Graphemes from the encoder, and syllables from two further layers.

task:
  _name: audio_multitraining
model:
  _name: wav2vec_ctc2
  additional_layers: 2
criterion:
  _name: multi_ctc
checkpoint:
  best_checkpoint_metric: add_wer
