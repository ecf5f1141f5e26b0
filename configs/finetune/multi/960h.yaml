# K-wav2vec on 960 hours, in graphemes and syllables at once.

defaults:
  - ../parts/ctc
  - ../parts/korean
  - ../parts/korean_960h
  - ../parts/two_alphabets
  - _self_
