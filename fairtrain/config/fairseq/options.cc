#include "fairtrain/config/fairseq/options.h"

namespace fairtrain::config {
namespace {

// GROUP[/COMPONENT], then its options and their defaults by Effect. A test keeps the names and the
// defaults equal to tests/fixtures/fairseq/defaults.json. An option that matters only when another
// is switched on, such as `amp_init_scale`, is incidental: the switch carries the error. So are
// `reset_lr_scheduler`, since the rate follows from the update count alone, and HuBERT's
// `dropout_features`, which fairseq applies to a tensor that it then discards.
constexpr std::string_view kTable = R"yaml(
common:
  incidental: {no_progress_bar: false, log_interval: 100, log_format: null, log_file: null,
    aim_repo: null, aim_run_hash: null, tensorboard_logdir: null, wandb_project: null,
    azureml_logging: false, cpu: false, fp16_no_flatten_grads: false,
    on_cpu_convert_precision: false, amp_batch_retries: 2, amp_init_scale: 128,
    amp_scale_window: null, user_dir: null, empty_cache_freq: 0, all_gather_list_size: 16384,
    profile: false, reset_logging: false, suppress_crashes: false, use_plasma_view: false,
    plasma_path: '/tmp/plasma'}
  result: {seed: 1, tpu: false, bf16: false, memory_efficient_bf16: false, fp16: false,
    memory_efficient_fp16: false, fp16_init_scale: 128, fp16_scale_window: null,
    fp16_scale_tolerance: 0.0, min_loss_scale: 0.0001, threshold_loss_scale: null, amp: false,
    model_parallel_size: 1, quantization_config_path: null}
common_eval:
  incidental: {path: null, post_process: null, quiet: false, model_overrides: '{}',
    results_path: null}
distributed_training:
  needless: {find_unused_parameters: false}
  incidental: {distributed_num_procs: 1, distributed_port: -1, device_id: 0,
    distributed_no_spawn: false, bucket_cap_mb: 25, gradient_as_bucket_view: false,
    fast_stat_sync: false, heartbeat_timeout: -1, broadcast_buffers: false, slowmo_momentum: null,
    slowmo_base_algorithm: localsgd, localsgd_frequency: 3, nprocs_per_node: 1,
    pipeline_balance: null, pipeline_devices: null, pipeline_chunks: 0,
    pipeline_encoder_balance: null, pipeline_encoder_devices: null, pipeline_decoder_balance: null,
    pipeline_decoder_devices: null, pipeline_checkpoint: never, zero_sharding: none,
    no_reshard_after_forward: false, fp32_reduce_scatter: false, cpu_offload: false,
    use_sharded_state: false, not_fsdp_flatten_parameters: false}
  result: {distributed_world_size: 1, distributed_rank: 0, distributed_backend: nccl,
    distributed_init_method: null, ddp_backend: pytorch_ddp, ddp_comm_hook: none,
    fix_batches_to_gpus: false, pipeline_model_parallel: false, fp16: '${common.fp16}',
    memory_efficient_fp16: '${common.memory_efficient_fp16}', tpu: '${common.tpu}'}
dataset:
  incidental: {num_workers: 1, skip_invalid_size_inputs_valid_test: false, dataset_impl: null,
    data_buffer_size: 10, ignore_unused_valid_subsets: false, fixed_validation_seed: null,
    gen_subset: test, num_shards: 1, shard_id: 0, required_seq_len_multiple: 1}
  result: {max_tokens: null, batch_size: null, required_batch_size_multiple: 8,
    train_subset: train, valid_subset: valid,
    combine_valid_subsets: null, validate_interval: 1, validate_interval_updates: 0,
    validate_after_updates: 0, disable_validation: false, max_tokens_valid: '${dataset.max_tokens}',
    batch_size_valid: '${dataset.batch_size}', max_valid_steps: null, curriculum: 0,
    grouped_shuffling: false, update_epoch_batch_itr: '${dataset.grouped_shuffling}',
    update_ordered_indices_seed: false}
optimization:
  result: {max_epoch: 0, max_update: 0, stop_time_hours: 0, clip_norm: 0.0, sentence_avg: false,
    update_freq: [1], lr: [0.25], stop_min_lr: -1.0, use_bmuf: false, skip_remainder_batch: false}
checkpoint:
  incidental: {checkpoint_shard_count: 1, load_checkpoint_on_all_dp_ranks: false,
    write_checkpoints_asynchronously: false, reset_lr_scheduler: false}
  result: {save_dir: checkpoints, restore_file: checkpoint_last.pt, continue_once: null,
    finetune_from_model: null, reset_dataloader: false,
    reset_meters: false, reset_optimizer: false, optimizer_overrides: '{}', save_interval: 1,
    save_interval_updates: 0, keep_interval_updates: -1, keep_interval_updates_pattern: -1,
    keep_last_epochs: -1, keep_best_checkpoints: -1, no_save: false, no_epoch_checkpoints: false,
    no_last_checkpoints: false, no_save_optimizer_state: false, best_checkpoint_metric: loss,
    maximize_best_checkpoint_metric: false, patience: -1, checkpoint_suffix: '',
    model_parallel_size: '${common.model_parallel_size}'}
task/audio_finetuning:
  incidental: {enable_padding: false, inferred_w2v_config: null, text_compression_level: none,
    eval_wer_config: {beam: 5, beam_mt: 0, nbest: 1, max_len_a: 0, max_len_b: 200, max_len_a_mt: 0,
    max_len_b_mt: 200, min_len: 1, match_source_len: false, unnormalized: false,
    no_early_stop: false, no_beamable_mm: false, lenpen: 1, lenpen_mt: 1, unkpen: 0,
    replace_unk: null, sacrebleu: false, score_reference: false, prefix_size: 0,
    no_repeat_ngram_size: 0, sampling: false, sampling_topk: -1, sampling_topp: -1.0,
    constraints: null, temperature: 1.0, diverse_beam_groups: -1, diverse_beam_strength: 0.5,
    diversity_rate: -1.0, print_alignment: null, print_step: false, lm_path: null, lm_weight: 0.0,
    iter_decode_eos_penalty: 0.0, iter_decode_max_iter: 10, iter_decode_force_max_iter: false,
    iter_decode_with_beam: 1, iter_decode_with_external_reranker: false, retain_iter_history: false,
    retain_dropout: false, retain_dropout_modules: null, decoding_format: null,
    no_seed_provided: false, eos_token: null}, eval_wer_tokenizer: null,
    eval_wer_post_process: letter, eval_bleu_detok: null, eval_bleu_detok_args: '{}',
    eval_tokenized_bleu: false, eval_bleu_remove_bpe: null, eval_bleu_args: '{}',
    eval_bleu_print_samples: false, eval_wer: false, eval_bleu: false}
  result: {data: '???', labels: null, binarized_dataset: false, sample_rate: 16000,
    max_sample_size: null, min_sample_size: null, num_batch_buckets: 0,
    precompute_mask_indices: false, tpu: '${common.tpu}', autoregressive: false}
  encoder: {normalize: false}
task/audio_pretraining:
  incidental: {inferred_w2v_config: null, text_compression_level: none}
  result: {data: '???', labels: null, binarized_dataset: false, sample_rate: 16000,
    enable_padding: false, max_sample_size: null, min_sample_size: null, num_batch_buckets: 0,
    precompute_mask_indices: false, tpu: '${common.tpu}'}
  encoder: {normalize: false}
task/hubert_pretraining:
  incidental: {enable_padding: false, single_target: false}
  result: {data: '???', fine_tuning: false, labels: [ltr], label_dir: null, label_rate: -1.0,
    sample_rate: 16000, max_keep_size: null, max_sample_size: null, min_sample_size: null,
    random_crop: true, pad_audio: false}
  encoder: {normalize: false}
model/wav2vec_ctc:
  incidental:
    {conv_feature_layers: '[(512, 10, 5)] + [(512, 3, 2)] * 4 + [(512,2,2)] + [(512,2,2)]',
    encoder_embed_dim: 768, data: '${task.data}', offload_activations: false,
    min_params_to_wrap: 100000000, checkpoint_activations: false,
    ddp_backend: '${distributed_training.ddp_backend}'}
  result: {w2v_path: '???', no_pretrained_weights: false, dropout_input: 0.0, final_dropout: 0.0,
    dropout: 0.0, attention_dropout: 0.0, activation_dropout: 0.0, apply_mask: false,
    mask_length: 10, mask_prob: 0.5, mask_selection: static, mask_other: 0, no_mask_overlap: false,
    mask_min_space: 1, require_same_masks: true, mask_dropout: 0.0, mask_channel_length: 10,
    mask_channel_prob: 0.0, mask_channel_selection: static, mask_channel_other: 0,
    no_mask_channel_overlap: false, freeze_finetune_updates: 0, feature_grad_mult: 0.0,
    layerdrop: 0.0, mask_channel_min_space: 1, mask_channel_before: false,
    normalize: '${task.normalize}', w2v_args: null, blank_weight: 0, blank_mode: add}
model/wav2vec2:
  incidental: {max_positions: 100000, checkpoint_activations: false, required_seq_len_multiple: 2,
    depthwise_conv_kernel_size: 31, attn_type: '', pos_enc_type: abs, fp16: false}
  result: {dropout: 0.1, attention_dropout: 0.1, activation_dropout: 0.0, encoder_layerdrop: 0.0,
    dropout_input: 0.0, dropout_features: 0.0, final_dim: 0, logit_temp: 0.1,
    quantize_targets: false, same_quantizer: false, target_glu: false, feature_grad_mult: 1.0,
    quantizer_depth: 1, quantizer_factor: 3, latent_vars: 320, latent_groups: 2, latent_dim: 0,
    mask_length: 10, mask_prob: 0.65, mask_selection: static, mask_other: 0, no_mask_overlap: false,
    mask_min_space: 1, require_same_masks: true, mask_dropout: 0.0, mask_channel_length: 10,
    mask_channel_prob: 0.0, mask_channel_before: false, mask_channel_selection: static,
    mask_channel_other: 0, no_mask_channel_overlap: false, mask_channel_min_space: 1,
    num_negatives: 100, negatives_from_everywhere: false, cross_sample_negatives: 0,
    codebook_negatives: 0, latent_temp: [2, 0.5, 0.999995]}
  encoder: {extractor_mode: default, encoder_layers: 12, encoder_embed_dim: 768,
    encoder_ffn_embed_dim: 3072, encoder_attention_heads: 12, activation_fn: gelu,
    layer_type: transformer, layer_norm_first: false,
    conv_feature_layers: '[(512, 10, 5)] + [(512, 3, 2)] * 4 + [(512,2,2)] + [(512,2,2)]',
    conv_bias: false, quantize_input: false, conv_pos: 128, conv_pos_groups: 16, pos_conv_depth: 1,
    crop_seq_to_multiple: 1}
model/hubert:
  incidental: {checkpoint_activations: false, required_seq_len_multiple: 2,
    depthwise_conv_kernel_size: 31, attn_type: '', pos_enc_type: abs, fp16: false,
    dropout_features: 0.0}
  result: {label_rate: '${task.label_rate}', dropout: 0.1, attention_dropout: 0.1,
    activation_dropout: 0.0, encoder_layerdrop: 0.0, dropout_input: 0.0,
    final_dim: 0, untie_final_proj: false, logit_temp: 0.1, target_glu: false,
    feature_grad_mult: 1.0, mask_length: 10, mask_prob: 0.65, mask_selection: static, mask_other: 0,
    no_mask_overlap: false, mask_min_space: 1, mask_channel_length: 10, mask_channel_prob: 0.0,
    mask_channel_selection: static, mask_channel_other: 0, no_mask_channel_overlap: false,
    mask_channel_min_space: 1, latent_temp: [2, 0.5, 0.999995], skip_masked: false,
    skip_nomask: false}
  encoder: {extractor_mode: default, encoder_layers: 12, encoder_embed_dim: 768,
    encoder_ffn_embed_dim: 3072, encoder_attention_heads: 12, activation_fn: gelu,
    layer_type: transformer, layer_norm_first: false,
    conv_feature_layers: '[(512,10,5)] + [(512,3,2)] * 4 + [(512,2,2)] * 2', conv_bias: false,
    conv_pos: 128, conv_pos_groups: 16}
model/hubert_ctc:
  incidental: {encoder_embed_dim: 768, data: '${task.data}'}
  result: {w2v_path: '???', no_pretrained_weights: false, dropout_input: 0.0, final_dropout: 0.0,
    dropout: 0.0, attention_dropout: 0.0, activation_dropout: 0.0, apply_mask: false,
    mask_length: 10, mask_prob: 0.5, mask_selection: static, mask_other: 0, no_mask_overlap: false,
    mask_channel_length: 10, mask_channel_prob: 0.0, mask_channel_selection: static,
    mask_channel_other: 0, no_mask_channel_overlap: false, freeze_finetune_updates: 0,
    feature_grad_mult: 0.0, layerdrop: 0.0, normalize: '${task.normalize}', w2v_args: null}
criterion/ctc:
  incidental: {wer_lexicon: null, wer_lm_weight: 2.0, wer_word_score: -1.0}
  result: {zero_infinity: false, sentence_avg: '${optimization.sentence_avg}', post_process: letter,
    wer_kenlm_model: null, wer_args: null}
criterion/wav2vec:
  incidental: {log_keys: []}
  result: {infonce: false, loss_weights: null}
criterion/hubert:
  incidental: {log_keys: []}
  result: {pred_masked_weight: 1.0, pred_nomask_weight: 0.0, loss_weights: null}
optimizer/adam:
  incidental: {use_old_adam: false}
  result: {adam_betas: [0.9, 0.999], adam_eps: 1e-08, weight_decay: 0.0, fp16_adam_stats: false,
    tpu: '${common.tpu}', lr: '${optimization.lr}'}
lr_scheduler/fixed:
  result: {force_anneal: null, lr_shrink: 0.1, warmup_updates: 0, lr: '${optimization.lr}'}
lr_scheduler/cosine:
  result: {warmup_updates: 0, warmup_init_lr: -1, lr: '${optimization.lr}', min_lr: 0.0,
    t_mult: 1.0, lr_period_updates: -1, lr_shrink: 0.1, max_update: '${optimization.max_update}'}
lr_scheduler/inverse_sqrt:
  result: {warmup_updates: 4000, warmup_init_lr: -1, lr: '${optimization.lr}'}
lr_scheduler/pass_through: {}
lr_scheduler/polynomial_decay:
  result: {warmup_updates: 0, force_anneal: null, end_learning_rate: 0.0, power: 1.0,
    total_num_update: '${optimization.max_update}', lr: '${optimization.lr}'}
lr_scheduler/reduce_lr_on_plateau:
  result: {lr_shrink: 0.1, lr_threshold: 0.0001, lr_patience: 0, warmup_updates: 0,
    warmup_init_lr: -1, lr: '${optimization.lr}',
    maximize_best_checkpoint_metric: '${checkpoint.maximize_best_checkpoint_metric}'}
lr_scheduler/step:
  result: {warmup_updates: 0, warmup_init_lr: -1, lr: '${optimization.lr}', min_lr: 0.0,
    lr_deacy_period: 25000, lr_decay: 0.5}
lr_scheduler/tri_stage:
  result: {warmup_steps: 0, hold_steps: 0, decay_steps: 0, phase_ratio: null, init_lr_scale: 0.01,
    final_lr_scale: 0.01, max_update: '${optimization.max_update}', lr: '${optimization.lr}'}
lr_scheduler/triangular:
  result: {max_lr: '???', lr_period_updates: 5000, lr_shrink: 0.1, shrink_min: false,
    lr: '${optimization.lr}'}
)yaml";

// In kTable's form: what fairseq had between 2020 and 0.12.3, and what its main branch has added.
constexpr std::string_view kOtherVersionsTable = R"yaml(
distributed_training:
  incidental: {slowmo_algorithm: LocalSGD, local_rank: 0}
  result: {distributed_wrapper: DDP}
optimization:
  incidental: {debug_param_names: false}
  result: {min_lr: -1.0}
checkpoint:
  incidental: {distributed_rank: '${distributed_training.distributed_rank}'}
task/audio_finetuning:
  incidental: {rebuild_batches: true, post_save_script: null, seed: '${common.seed}',
    mask_length: '${model.mask_length}', mask_prob: '${model.mask_prob}',
    mask_selection: '${model.mask_selection}', mask_other: '${model.mask_other}',
    no_mask_overlap: '${model.no_mask_overlap}', mask_min_space: '${model.mask_min_space}',
    mask_channel_length: '${model.mask_channel_length}',
    mask_channel_prob: '${model.mask_channel_prob}',
    mask_channel_selection: '${model.mask_channel_selection}',
    mask_channel_other: '${model.mask_channel_other}',
    no_mask_channel_overlap: '${model.no_mask_channel_overlap}',
    mask_channel_min_space: '${model.mask_channel_min_space}',
    conv_feature_layers: '${model.conv_feature_layers}',
    encoder_embed_dim: '${model.encoder_embed_dim}'}
  result: {precompute_mask_config: null, subsample: 1, target_dictionary: null}
model/wav2vec_ctc:
  incidental: {update_alibi: true, adp_dim: 64, adp_act_fn: relu, adp_trf_idx: all}
  result: {drop_path: 0, zero_mask: false, load_ema: false, layer_decay: 1,
    layer_type: transformer, adp_num: -1, freeze_regex: null}
model/wav2vec2:
  incidental: {adp_dim: 64, adp_act_fn: relu, adp_trf_idx: all}
  encoder: {adp_num: -1}
model/hubert:
  encoder: {conv_pos_batch_norm: false}
criterion/ctc:
  result: {wer_sil_weight: 0, remove_bpe: letter}
)yaml";

// The text components. A test keeps the tasks and criteria equal to
// tests/fixtures/text/defaults.json. A name that ends in `*` stands for all architectures that
// begin so, and lists only what they lack.
constexpr std::string_view kTextTable = R"yaml(
task/translation:
  needless: {left_pad_source: true, left_pad_target: false, required_seq_len_multiple:
    '${dataset.required_seq_len_multiple}'}
  incidental: {dataset_impl: '${dataset.dataset_impl}', eval_bleu_print_samples: false}
  result: {data: null, source_lang: null, target_lang: null, load_alignments: false,
    max_source_positions: 1024, max_target_positions: 1024, upsample_primary: -1,
    truncate_source: false, num_batch_buckets: 0, train_subset: '${dataset.train_subset}',
    eval_bleu: false, eval_bleu_args: '{}', eval_bleu_detok: space, eval_bleu_detok_args: '{}',
    eval_tokenized_bleu: false, eval_bleu_remove_bpe: null}
task/masked_lm:
  incidental: {shorten_data_split_list: '', include_target_tokens: false}
  result: {data: '???', sample_break_mode: none, tokens_per_sample: 1024, mask_prob: 0.15,
    leave_unmasked_prob: 0.1, random_token_prob: 0.1, freq_weighted_replacement: false,
    mask_whole_words: false, mask_multiple_length: 1, mask_stdev: 0.0, shorten_method: none,
    seed: '${common.seed}'}
task/sentence_prediction:
  result: {data: '???', num_classes: -1, init_token: null, separator_token: null, no_shuffle: false,
    shorten_method: none, shorten_data_split_list: '', add_prev_output_tokens: false,
    max_positions: 512, regression_target: '${criterion.regression_target}',
    classification_head_name: '${criterion.classification_head_name}', seed: '${common.seed}'}
model/transformer*: &sequence_to_sequence
  incidental: {offload_activations: false, min_params_to_wrap: 100000000, export: false,
    adaptive_softmax_dropout: 0.0, adaptive_softmax_factor: 4, tie_adaptive_weights: false,
    tie_adaptive_proj: false, quant_noise_pq_block_size: 8, base_sublayers: 1, base_shuffle: 1,
    pooler_activation_fn: tanh, pooler_dropout: 0.0}
  result: {adaptive_input: false, merge_src_tgt_embed: false, adaptive_softmax_cutoff: null,
    no_cross_attention: false, cross_self_attention: false, char_inputs: false, base_layers: 0,
    encoder_embed_path: null, decoder_embed_path: null, encoder_layers_to_keep: null,
    decoder_layers_to_keep: null, quant_noise_pq: 0, quant_noise_scalar: 0,
    quant_noise: {pq: 0.0, pq_block_size: 8, scalar: 0.0}}
model/bart*: *sequence_to_sequence
model/roberta*:
  incidental: {offload_activations: false, min_params_to_wrap: 100000000,
    load_checkpoint_heads: false, quant_noise_pq_block_size: 8, max_source_positions: 512}
  result: {adaptive_input: false, encoder_layers_to_keep: null, quant_noise_pq: 0,
    quant_noise_scalar: 0, spectral_norm_classification_head: false}
criterion/cross_entropy:
  result: {sentence_avg: '${optimization.sentence_avg}'}
criterion/label_smoothed_cross_entropy:
  result: {label_smoothing: 0.0, report_accuracy: false, ignore_prefix_size: 0,
    sentence_avg: '${optimization.sentence_avg}'}
criterion/masked_lm:
  result: {tpu: '${common.tpu}'}
criterion/sentence_prediction:
  result: {classification_head_name: sentence_classification_head, regression_target: false}
)yaml";

Effect effect_named(std::string_view name) {
  if (name == "needless") return Effect::kNeedless;
  if (name == "incidental") return Effect::kIncidental;
  return name == "encoder" ? Effect::kEncoder : Effect::kResult;
}

std::vector<FairseqGroup> parse_table(std::string_view yaml) {
  const Value table = parse_yaml(yaml, "fairseq's defaults");
  std::vector<FairseqGroup> groups;
  for (const auto& [title, effects] : *table.get<Value::Map>()) {
    const size_t slash = title.find('/');
    FairseqGroup& group = groups.emplace_back();
    group.group = title.substr(0, slash);
    if (slash != std::string::npos) group.component = title.substr(slash + 1);
    for (const auto& [effect, options] : *effects.get<Value::Map>()) {
      for (const auto& [name, fallback] : *options.get<Value::Map>()) {
        group.options.push_back({name, Value(fallback.data()), effect_named(effect)});
      }
    }
  }
  return groups;
}

}  // namespace

const FairseqOption* FairseqGroup::find(std::string_view name) const {
  for (const FairseqOption& option : options) {
    if (option.name == name) return &option;
  }
  return nullptr;
}

const std::vector<FairseqGroup>& fairseq_groups() {
  static const std::vector<FairseqGroup> groups =
      parse_table(std::string(kTable).append(kTextTable));
  return groups;
}

const FairseqOption* find_in_other_versions(const FairseqGroup& group, std::string_view name) {
  if (group.component == "audio_pretraining") {
    // audio_pretraining also fine-tuned until July 2021, and audio_finetuning inherits from it.
    const FairseqGroup& tuning = *find_fairseq_group("task", "audio_finetuning");
    const FairseqOption* option = tuning.find(name);
    return option != nullptr ? option : find_in_other_versions(tuning, name);
  }
  static const std::vector<FairseqGroup> others = parse_table(kOtherVersionsTable);
  for (const FairseqGroup& other : others) {
    if (other.group == group.group && other.component == group.component) return other.find(name);
  }
  return nullptr;
}

const FairseqGroup& fairseq_search_options() {
  static const FairseqGroup search = [] {
    FairseqGroup group{.group = "generation"};
    const Value& defaults =
        find_fairseq_group("task", "audio_finetuning")->find("eval_wer_config")->fallback;
    for (const auto& [name, fallback] : *defaults.get<Value::Map>()) {
      const bool incidental = name == "nbest" || name == "sacrebleu" || name.starts_with("no_");
      group.options.push_back(
          {name, Value(fallback.data()), incidental ? Effect::kIncidental : Effect::kResult});
    }
    return group;
  }();
  return search;
}

bool has_components(std::string_view group) {
  const FairseqGroup* first = find_fairseq_group(group, "");
  return first != nullptr && !first->component.empty();
}

const FairseqGroup* find_fairseq_group(std::string_view group, std::string_view component) {
  // wav2vec_seq2seq has all of wav2vec_ctc's options, and fairtrain declares the rest.
  if (component == "wav2vec_seq2seq") component = "wav2vec_ctc";
  for (const FairseqGroup& known : fairseq_groups()) {
    if (known.group != group) continue;
    const std::string_view own = known.component;
    if (component.empty() || own.empty() || own == component) return &known;
    if (own.ends_with('*') && component.starts_with(own.substr(0, own.size() - 1))) return &known;
  }
  return nullptr;
}

std::string pretraining_component(std::string_view model, std::string_view group) {
  const bool hubert = model.starts_with("hubert");
  if (group == "model") return hubert ? "hubert" : "wav2vec2";
  if (group == "task") return hubert ? "hubert_pretraining" : "audio_pretraining";
  return "";
}

Value fairseq_defaults(const Value& config) {
  Value defaults{Value::Map()};
  for (const FairseqGroup& known : fairseq_groups()) {
    const Value* name = config.find(known.group + "._name");
    const std::string component = name != nullptr && !name->is_null() ? to_text(*name) : "";
    if (find_fairseq_group(known.group, component) != &known) continue;
    Value::Map options;
    for (const FairseqOption& option : known.options) {
      options.emplace_back(option.name, option.fallback);
    }
    defaults.put(known.group, Value(std::move(options)));
  }
  return defaults;
}

}  // namespace fairtrain::config
