# wav2vec 2.0 Base with the settings for 100 hours, and one batch per GPU in an update; they suit 8.
# Give task.data and model.w2v_path. Without them it trains random weights on the bundled sample,
# which only shows that it runs.

defaults:
  - base_100h
  - _self_

task:
  data: ${bundled:sample}
model:
  w2v_path: null
distributed_training:
  distributed_world_size: null
optimization:
  update_freq: [1]
