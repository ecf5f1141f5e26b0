# Base on LRS3: the last iteration, which masks the inputs.
defaults:
  - parts/common
  - _self_

task:
  pad_audio: true
  random_crop: false
  max_sample_size: 500
  max_trim_sample_size: 500

optimization:
  lr: [0.0005]
