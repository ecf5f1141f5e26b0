# Base on LRS3: the first iteration, on units of MFCCs.
defaults:
  - base_lrs3_iter2
  - _self_

model:
  label_rate: 100
