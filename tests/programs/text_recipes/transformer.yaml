# In the form of fairseq's Hydra configs. An epoch has 8 batches.
defaults:
  - shared
  - _self_
task:
  _name: translation
  data: ${corpus}/joined-bin
  eval_bleu: true
  eval_bleu_args: '{"beam": 2, "max_len_b": 6}'
criterion:
  _name: label_smoothed_cross_entropy
  label_smoothing: 0.1
dataset:
  batch_size: 40
model:
  _name: transformer
  share_all_embeddings: true
  encoder: {embed_dim: 32, ffn_embed_dim: 48, layers: 2, attention_heads: 2, normalize_before: true}
  decoder:
    {embed_dim: 32, ffn_embed_dim: 48, layers: 2, attention_heads: 2, normalize_before: true, layerdrop: 0.3}
