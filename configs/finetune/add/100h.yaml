# K-wav2vec on 100 hours, with two further layers before the output.

defaults:
  - ../parts/ctc
  - ../parts/korean
  - ../parts/korean_100h
  - _self_

model:
  _name: wav2vec_ctc3
  additional_layers: 2
