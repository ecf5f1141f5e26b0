# K-wav2vec on 100 hours, in graphemes and syllables at once.

defaults:
  - ../parts/ctc
  - ../parts/korean
  - ../parts/korean_100h
  - ../parts/two_alphabets
  - _self_
