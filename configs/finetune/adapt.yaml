# Fine-tunes any speech encoder on your own recordings, on one small card. The length, the warm-up,
# the freezing and the validation interval follow from the hours of audio, and the log says what
# they are. Give task.data and model.w2v_path.

defaults:
  - parts/ctc
  - _self_

common:
  log_format: simple
  log_interval: 50
dataset:
  max_tokens: 480000
  required_batch_size_multiple: 1
  validate_interval: 1000000
model:
  mask_prob: 0.2
  mask_channel_prob: 0.05
  layerdrop: 0.05
optimization:
  fit_to_data: true
  lr: [1e-4]
  head_lr_scale: 10
lr_scheduler:
  phase_ratio: null
checkpoint:
  save_interval: 1000000
  save_interval_updates: ${dataset.validate_interval_updates}
  keep_interval_updates: 1
