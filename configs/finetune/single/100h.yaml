# K-wav2vec on 100 hours, with one output layer.

defaults:
  - ../parts/ctc
  - ../parts/korean
  - ../parts/korean_100h
  - _self_
