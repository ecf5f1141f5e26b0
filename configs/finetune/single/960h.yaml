# K-wav2vec on 960 hours, with one output layer.

defaults:
  - ../parts/ctc
  - ../parts/korean
  - ../parts/korean_960h
  - _self_
