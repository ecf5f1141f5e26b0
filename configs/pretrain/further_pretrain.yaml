# The same, from the weights of a model that was pre-trained on another language.

defaults:
  - scratch_pretrain
  - _self_

checkpoint:
  finetune_from_model: ???
