# @package _global_
# Ten hours of labels or less. The output layer learns alone at first, and an epoch is so short
# that validating and saving go by updates.

model:
  freeze_finetune_updates: 10000
dataset:
  validate_after_updates: ${model.freeze_finetune_updates}
  validate_interval: 1000
checkpoint:
  save_interval: 1000
  keep_interval_updates: 1
