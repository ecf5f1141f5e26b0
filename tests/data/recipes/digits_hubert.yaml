# Pre-trains the encoder of digits.yaml as HuBERT, on 100 clusters of MFCCs.
defaults:
  - digits_pre_training
  - _self_
task:
  _name: hubert_pretraining
  label_dir: ???
  labels: [km]
  label_rate: 100
model:
  _name: hubert
  label_rate: 100
criterion:
  _name: hubert
