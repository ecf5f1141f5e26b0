defaults:
  - shared
  - encoder@model.w2v_args.model
  - _self_

task:
  fine_tuning: true
  is_s2s: true
  labels: [wrd]
  tokenizer_bpe_model: ${corpus}/pieces.model

model:
  _name: av_hubert_seq2seq
  layerdrop: 0.2
  freeze_finetune_updates: 1
  decoder_layers: 1
  decoder_embed_dim: 16
  decoder_ffn_embed_dim: 24
  decoder_attention_heads: 2
  decoder_normalize_before: true
  decoder_dropout: ${chance}

criterion:
  label_smoothing: 0.1
  report_accuracy: true
