# What the keys of a config.json mean, whatever the architecture.
version: 1
# The names of a config beside the weights. The first that is valid is taken.
files: [config.json, model_config.json, bert_config.json, albert_config.json, hparams.json, params.json]
# Globs of keys that change nothing that a loaded model computes in evaluation. Any other key must
# be a size or an option of its architecture; else the conversion warns of it.
harmless:
  # Labels and origins
  - architectures
  - model_type
  - "*name_or_path"
  - "*_version"
  - _commit_hash
  - init_class
  - weightferry_source
  - finetuning_task
  - id2label
  - label2id
  - "*num_labels"
  - num_classes
  - num_choices
  - problem_type
  - tokenizer_class
  - transformers.js_config
  - sbert_ce_default_activation_function
  - sentence_transformers
  - "unsloth_*"
  # Types, which the tensors carry. Quantised layers are looked after apart.
  - dtype
  - torch_dtype
  - use_bfloat16
  - quantization_config
  # Training
  - "*dropout*"
  - "*_pdrop"
  - "*layerdrop"
  - "initializer_*"
  - gradient_checkpointing
  - "*recompute*"
  - ignore_index
  - tf_legacy_loss
  - dpo_config
  # What a call returns, and generation
  - "output_attentions"
  - output_hidden_states
  - output_past
  - output_scores
  - "return_dict*"
  - torchscript
  - use_cache
  - cache_implementation
  - "*_token_id"
  - "*_token_ids"
  - task_specific_params
  - prefix
  - max_length
  - min_length
  - max_new_tokens
  - do_sample
  - early_stopping
  - "num_beam*"
  - num_return_sequences
  - temperature
  - top_k
  - top_p
  - typical_p
  - "*_penalty"
  - "*no_repeat_ngram_size"
  - bad_words_ids
  - "*suppress_tokens"
  - remove_invalid_values
  - "*_for_generation"
  - immediate_clear_past_key_value
  # Other ways to compute the same
  - "*attn_implementation*"
  - "use_flash_attention*"
  - "use_fused_*"
  - use_fast_layer_norm
  - fused_softmax_with_triangular
  - fuse
  - "fuse_*"
  - chunk_size_feed_forward
  - "*_parallel*"
  - virtual_pp_degree
  - use_dualpipev
  - num_partitions
  - pretraining_tp
  - seq_length
  # What the tensors themselves show
  - is_encoder_decoder
  - add_cross_attention
  - cross_attention_hidden_size
  - tie_encoder_decoder
  - tie_word_embeddings
  - tie_weights_
  - add_pooling_layer
# Options that transformers 4 obeys, and that the release in the catalogue no longer reads.
once_read: [position_embedding_type, is_decoder, hidden_activation]
# For models that the registry does not know: keys that count the entries of a numbered list. The
# check is made where the names hold one such list, or with `each` for all of them. `unless` names
# keys under which the count means something else.
counts:
  - keys: [num_hidden_layers, n_layer, n_layers]
    list: layers|layer|h|blocks
    unless: [vision_config, text_config, is_encoder_decoder, num_layers, num_layers_per_stack,
             num_block_repeats, n_recurrent_layers]
  - keys: [num_local_experts, num_experts, n_routed_experts]
    list: experts
    each: true
# Globs of settings that a short input does not reach, as a config, an option or a model's attribute
# names them. A forward check adds a sequence that is longer than these.
reaches:
  windows: ["*window", "*window_size", window_len*, attention_chunk_size, local_attention, position_buckets,
            relative_attention_max_distance, max_relative_position*]
  rotary: [rope_positions, original_max_position_embeddings]  # where its scaling begins
  positions: [max_position_embeddings, n_positions]  # no model needs to take more tokens
