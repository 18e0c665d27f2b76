# How users open a folder with each library. A layout belongs to the library whose `package` its
# `model` comes from, and whose `convention` it has. The lines that open a folder start with the
# library's `patch`, and end with its `finish`. With `greedy`, its `generate` takes the best token.
version: 1
libraries:
  transformers:
    package: transformers
    convention: torch
    method: from_pretrained
    weights: [model.safetensors, pytorch_model.bin]
    auto: &auto  # by head, or by head and kind of input
      base: AutoModel
      masked_lm: AutoModelForMaskedLM
      pretraining: AutoModelForPreTraining
      causal_lm: AutoModelForCausalLM
      generation: AutoModelForSeq2SeqLM
      classification: AutoModelForSequenceClassification
      image classification: AutoModelForImageClassification
      token_tagging: AutoModelForTokenClassification
      question_answering: AutoModelForQuestionAnswering
    tokenizer: AutoTokenizer
    any_tokenizer: PreTrainedTokenizerFast  # it needs only tokenizer.json
    processors: &processors {image: AutoImageProcessor, audio: AutoFeatureExtractor}
    greedy: &greedy {do_sample: false, num_beams: 1, repetition_penalty: 1.0, no_repeat_ngram_size: 0,
                     min_length: 0}
  transformers for TensorFlow:
    package: transformers
    convention: keras
    method: from_pretrained
    weights: [tf_model.h5]
    auto: *auto
    auto_prefix: TF
    processors: *processors
    greedy: *greedy
    tokenizer: AutoTokenizer
    tokenizers_as: transformers
    any_tokenizer: PreTrainedTokenizerFast
  transformers for Flax:
    package: transformers
    convention: flax_params
    method: from_pretrained
    weights: [flax_model.msgpack]
    auto: *auto
    auto_prefix: Flax
    processors: *processors
    greedy: *greedy
    tokenizer: AutoTokenizer
    tokenizers_as: transformers
    any_tokenizer: PreTrainedTokenizerFast
  PaddleNLP:
    package: paddlenlp.transformers
    convention: paddle
    method: from_pretrained
    weights: [model_state.pdparams]
    auto:
      base: AutoModel
      masked_lm: AutoModelForMaskedLM
      pretraining: AutoModelForPretraining
      causal_lm: AutoModelForCausalLM
      generation: AutoModelForConditionalGeneration
      classification: AutoModelForSequenceClassification
      token_tagging: AutoModelForTokenClassification
      question_answering: AutoModelForQuestionAnswering
    tokenizer: AutoTokenizer
    any_tokenizer: PretrainedTokenizerFast
    processors: {image: AutoImageProcessor}
    # Paddle computes in the config's dtype, and has few kernels for a narrow one on a CPU.
    if_narrow: &widened {dtype: float32}
    finish: [model.eval()]  # it loads a model with dropout on
    greedy: &in_paddle {decode_strategy: greedy_search, repetition_penalty: 1.0, min_length: 0, no_repeat_ngram_size: 0}
  PaddleFormers:
    package: paddleformers.transformers
    convention: paddle
    method: from_pretrained
    # Without these it expects transformers' files, and would transpose every matrix again.
    arguments: {convert_from_hf: false, load_checkpoint_format: ""}
    weights: [model_state.pdparams]
    auto: {causal_lm: AutoModelForCausalLM}
    patch:
      - "import sys, unittest.mock  # PaddleFormers imports two modules that it does not need here"
      - sys.modules.setdefault('aistudio_sdk.file_download', unittest.mock.MagicMock())
      - sys.modules.setdefault('paddle.distributed.communication.deep_ep', unittest.mock.MagicMock())
    if_narrow: *widened
    finish:
      - model.eval()
      - "model.prepare_attention_mask_for_generation = lambda ids, *_: ids >= 0  # its own does not fit the model"
    greedy: *in_paddle
    tokenizer: AutoTokenizer
    tokenizers_as: transformers
    any_tokenizer: PreTrainedTokenizerFast
  KerasHub:
    package: keras_hub.models
    convention: keras3
    method: from_preset
    weights: [model.weights.h5]
    auto: {base: Backbone, causal_lm: CausalLM}
    tokenizer: Tokenizer
    greedy: {}
    without_tokenizer: {CausalLM: {preprocessor: null}}
    preset:
      registered_as: keras_hub>
      tokenizer_arguments: {tokenizer.model: {proto: null}}  # by the file that the tokenizer reads
      added_tokens: {vocab.json: unsplittable_tokens}  # the argument for them, likewise
      harmless: [name, trainable, dtype, dropout]

# Outputs whose names two libraries share, but not their meaning. transformers 5 projects these.
unlike_outputs: ["*_model_output.pooler_output"]

# Each kind of tokenizer, under the model type that it is usual for: the files that it reads, and
# its class in each library. With `exact`, only tokenizer.json says how it splits a text.
tokenizers:
  bert: {files: &wordpiece [vocab.txt], transformers: BertTokenizer, PaddleNLP: BertTokenizer}
  distilbert: {files: *wordpiece, transformers: DistilBertTokenizer,
               PaddleNLP: BertTokenizer}  # its DistilBertTokenizer gives no tensors
  electra: {files: *wordpiece, transformers: BertTokenizer, PaddleNLP: ElectraTokenizer}
  ernie: {files: *wordpiece, transformers: BertTokenizer, PaddleNLP: ErnieTokenizer}
  megatron-bert: {files: *wordpiece, transformers: BertTokenizer, PaddleNLP: BertTokenizer}
  mpnet: {files: *wordpiece, transformers: MPNetTokenizer, PaddleNLP: MPNetTokenizer, exact: true}
  roformer: {files: *wordpiece, transformers: RoFormerTokenizer, PaddleNLP: RoFormerTokenizer}
  gpt2: {files: &pairs [vocab.json, merges.txt], transformers: GPT2Tokenizer, PaddleNLP: GPTTokenizer,
         KerasHub: GPT2Tokenizer}
  roberta: {files: *pairs, transformers: RobertaTokenizer, PaddleNLP: RobertaBPETokenizer}
  bart: {files: *pairs, transformers: BartTokenizer, PaddleNLP: BartTokenizer}
  clip: {files: *pairs, transformers: CLIPTokenizer, PaddleNLP: CLIPTokenizer}
  codegen: {files: *pairs, transformers: CodeGenTokenizer, PaddleNLP: CodeGenTokenizer}
  qwen2: {files: *pairs, transformers: Qwen2Tokenizer, PaddleNLP: Qwen2Tokenizer, KerasHub: QwenTokenizer}
  qwen3: {files: *pairs, transformers: Qwen2Tokenizer, KerasHub: Qwen3Tokenizer}
  qwen3_moe: {files: *pairs, transformers: Qwen2Tokenizer, KerasHub: Qwen3MoeTokenizer}
  t5: {files: [spiece.model], transformers: T5Tokenizer, PaddleNLP: T5Tokenizer}
  albert: {files: [spiece.model], transformers: AlbertTokenizer, PaddleNLP: AlbertEnglishTokenizer, exact: true}
  deberta-v2: {files: [spm.model], transformers: DebertaV2Tokenizer, PaddleNLP: DebertaV2Tokenizer}
  xlm-roberta: {files: [sentencepiece.bpe.model], transformers: XLMRobertaTokenizer, exact: true}
  llama: {files: &pieces [tokenizer.model], transformers: LlamaTokenizer, KerasHub: LlamaTokenizer, exact: true}
  mistral: {files: *pieces, transformers: LlamaTokenizer, KerasHub: LlamaTokenizer, exact: true}
  mixtral: {files: *pieces, transformers: LlamaTokenizer, KerasHub: MixtralTokenizer}
  gemma: {files: *pieces, transformers: GemmaTokenizer, KerasHub: GemmaTokenizer}
  gemma2: {files: *pieces, transformers: GemmaTokenizer, KerasHub: GemmaTokenizer}
  gemma3_text: {files: *pieces, transformers: GemmaTokenizer, KerasHub: Gemma3Tokenizer}
# Where a preset keeps each of those files.
preset_assets:
  vocab.json: assets/tokenizer/vocabulary.json
  merges.txt: assets/tokenizer/merges.txt
  tokenizer.model: assets/tokenizer/vocabulary.spm
