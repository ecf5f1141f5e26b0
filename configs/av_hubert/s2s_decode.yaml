# For fairtrain-generate: a beam search over a subset of clips.
common_eval:
  path: ???
  results_path: ???

dataset:
  gen_subset: valid
  max_tokens: 1000

generation:
  beam: 50
  lenpen: 1.0
  max_len_a: 1.0
  max_len_b: 0

override:
  modalities: ???
