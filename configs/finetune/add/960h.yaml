# K-wav2vec on 960 hours, with two further layers before the output.

defaults:
  - ../parts/ctc
  - ../parts/korean
  - ../parts/korean_960h
  - _self_

model:
  _name: wav2vec_ctc3
  additional_layers: 2
task:
  del_silence: false
