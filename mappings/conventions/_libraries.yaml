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
      ctc: AutoModelForCTC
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
  mindone:
    package: mindone.transformers
    convention: mindone
    method: from_pretrained
    weights: [model.safetensors]
    auto: {}  # its Auto classes lack many of its models
    # MindSpore has many of mindone's operators only for Ascend. A layout lists those that it needs.
    stand_ins:
      start:
        - import mindspore, mindone.transformers
        - from mindspore import mint, ops
        - "if mindspore.get_context('device_target') == 'CPU':  # it has these only for Ascend"
        - "    mindone.transformers.PreTrainedModel._initialize_weights = lambda *_: None"
      operators:
        addmm: "mint.addmm = lambda bias, a, b: bias + ops.matmul(a, b)"
        arange: "mint.arange = ops.arange"
        argmax: "mint.argmax = ops.argmax"
        avg_pool: "mint.nn.AdaptiveAvgPool2d.construct = lambda self, x: ops.adaptive_avg_pool2d(x, self.output_size)"
        batch_norm: "mint.nn.BatchNorm2d.construct = lambda self, x: ops.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, self.training, 0.1, self.eps)"
        clone: "mindspore.Tensor.clone = mindspore.Tensor.copy"
        conv2d: "mint.nn.Conv2d.construct = lambda self, x: ops.conv2d(x, self.weight, self.bias, self.stride, 'pad', self.padding, self.dilation, self.groups)"
        cumsum: "mint.cumsum = lambda x, dim: ops.cumsum(x, dim)"
        embedding: "mint.nn.Embedding.construct = lambda self, ids: ops.gather(self.weight, ids, 0)"
        full: "mint.full = lambda size, fill_value, dtype=None: ops.full(size, fill_value, dtype=dtype)"
        full_like: "mint.full_like = ops.full_like"
        gelu: "mint.nn.functional.gelu = ops.gelu"
        layer_norm: "mint.nn.LayerNorm.construct = lambda self, x: ops.LayerNorm(-1, -1, self.eps)(x, self.weight, self.bias)[0]"
        log: "mint.log = ops.log = lambda x: ops.Log()(x.to(mindspore.float64)).to(x.dtype)  # its rounding moves buckets"
        masked_fill: "mindspore.Tensor.masked_fill_ = lambda x, mask, value: x.assign_value(x.masked_fill(mask, value))"
        max_pool: "mint.nn.MaxPool2d.construct = lambda self, x: mindspore.nn.MaxPool2d(self.kernel_size, self.stride, 'pad', self.padding)(x)"
        norm: "mint.norm = lambda x, p=2, dim=None, keepdim=False: (x.abs() ** p).sum(dim, keepdims=keepdim) ** (1 / p)"
        pad: "mint.nn.functional.pad = lambda x, pad, *more, **named: ops.pad(x, pad, *more, **named) if any(pad) else x"
        rand: "mint.rand = lambda size: ops.rand(tuple(size))"
        randn: "mint.randn = ops.randn"
        rms_norm: "ops.rms_norm = lambda x, gamma, epsilon: (x * ops.rsqrt(x.square().mean(-1, True) + epsilon) * gamma, None)"
        uniform: "mindspore.Tensor.uniform_ = lambda x: ops.rand(x.shape)"
        bicubic: |-  # MindSpore's own for a CPU has another kernel than torch's
          import numpy as np
          def cubic(old, new):
              taps = np.arange(-2, old + 2)
              d = abs((np.arange(new)[:, None] + 0.5) * old / new - 0.5 - taps)
              w = np.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (d < 2) * (((d - 5) * d + 8) * d - 4))
              return mindspore.Tensor(w @ np.eye(old)[taps.clip(0, old - 1)], mindspore.float32)
          mint.nn.functional.interpolate = lambda x, size, mode, align_corners: (
              {'bicubic': cubic}[mode](x.shape[2], size[0]) @ x @ cubic(x.shape[3], size[1]).T)
    greedy: *greedy
    tokenizer: transformers:AutoTokenizer
    tokenizers_as: transformers
    any_tokenizer: PreTrainedTokenizerFast
    processors: {image: "transformers:AutoImageProcessor", audio: "transformers:AutoFeatureExtractor"}
  KerasHub:
    package: keras_hub.models
    convention: keras3
    method: from_preset
    weights: [model.weights.h5]
    auto:
      base: Backbone
      causal_lm: CausalLM
      masked_lm: MaskedLM
      generation: Seq2SeqLM
      classification: TextClassifier
      image classification: ImageClassifier
    tokenizer: Tokenizer
    processors: {image: "keras_hub.layers:ImageConverter", audio: "keras_hub.layers:AudioConverter"}
    greedy: {}
    without_tokenizer: {CausalLM: {preprocessor: null}, Seq2SeqLM: {preprocessor: null}}
    preset:
      registered_as: {keras_hub: keras_hub>}
      harmless: [name, trainable, dtype, dropout, dropout_rate, attention_dropout, drop_path_rate,
                 layer_scale_init_value, data_format]
      poolings: [mean, cls, max]
      about_embedding: With TextEmbedder in place of Backbone, the lines below give a model that pools as the source does.
      tokenizer_arguments:  # by its class, or else by the file that it reads
        CLIPTokenizer: {pad_with_end_token: true}
        WhisperTokenizer: {special_tokens: =added_ids, unsplittable_tokens: =added}
        vocab.json: {unsplittable_tokens: =added, add_prefix_space: =adds_space}
        vocab.txt: {vocabulary: null, lowercase: =lowers, strip_accents: =strips_accents, split_on_cjk: =splits_chinese,
                    special_tokens: =added, special_tokens_in_strings: true}
        other: {proto: null}
      tokenizer_limits:  # by the file that it reads: the texts that no argument makes it read alike
        assets/tokenizer/vocabulary.txt:
          only_if: lowercase
          texts: '[ß가-힣]'
          says: KerasHub lowers a text by folding it, so ß and Korean get other tokens than from the source's tokenizer.
        assets/tokenizer/vocabulary.spm:
          texts: '<\S+>|\[[A-Z]+\]'
          says: KerasHub may spell out a special token that stands in a text, so give such tokens by their ids.
      converters:
        image: &resizing
          call: keras_hub.layers:ImageConverter
          arguments: {image_size: =resized, crop_to_aspect_ratio: =keeps_shape, interpolation: =interpolation,
                      antialias: true, scale: =scale, offset: =offset}
        cropped image:  # its own converter cuts off no margin
          call: keras.layers:Pipeline
          arguments:
            layers:
              - *resizing
              - {call: "keras.layers:CenterCrop", arguments: {height: "=cropped[0]", width: "=cropped[1]"}}
        audio:
          call: keras_hub.layers:WhisperAudioConverter
          arguments: {num_mels: =feature_size, num_fft_bins: =n_fft, stride: =hop_length,
                      sampling_rate: =sampling_rate, max_audio_length: =chunk_length}

# A model that no layout describes opens under the class that its own config names, by the key
# `class`, if the catalogue lists what it has under the key `type`.
claims:
  timm:
    class: architecture
    type: architecture
    weights: [model.safetensors, pytorch_model.bin]
    lines:
      - import timm
      - model = timm.create_model('local-dir:' + {path}, pretrained=True).eval()
      - processor = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
  transformers: {class: architectures, type: model_type, weights: [model.safetensors, pytorch_model.bin]}
  diffusers:
    class: _class_name
    type: _class_name
    weights: [diffusion_pytorch_model.safetensors, diffusion_pytorch_model.bin]
    lines: ["from diffusers import {class}", "model = {class}.from_pretrained({path})"]

pipelines:
  name: diffusers
  lines: [from diffusers import DiffusionPipeline, "pipeline = DiffusionPipeline.from_pretrained({path})"]

# An exported graph, with the tokenizer and the preprocessor of its source's library.
graphs:
  name: ONNX Runtime
  preparers: transformers
  lines:
    - import onnxruntime
    - model = onnxruntime.InferenceSession({path})
    - "def run(**inputs):  # it takes numpy arrays by their names"
    - "    outputs = model.run(None, {entry.name: inputs[entry.name] for entry in model.get_inputs()})"
    - "    return {entry.name: output for entry, output in zip(model.get_outputs(), outputs)}"
  about_decoders: >-
    The graph gives the logits of a whole sequence, and keeps no cache of keys and values. For fast
    generation, export the model with optimum.

# A preset's model, as its framework saves it whole. A graph holds the layout's `adjustments`.
packages:
  keras-archive:
    name: Keras
    is_a_graph: false
    lines: ["import keras, keras_hub", "model = keras.saving.load_model({path})"]
  savedmodel:
    name: TensorFlow
    is_a_graph: true
    lines: [import tensorflow as tf, "saved = tf.saved_model.load({path})", model = saved.serve]

# Libraries whose models are built from arguments, and then filled from a file of these formats.
constructors:
  torchvision:
    name: torchvision
    import: import torch
    fill: {torch: "model.load_state_dict(torch.load({path}))"}
    finish: model.eval()
  paddle:
    name: paddle.vision
    import: import paddle
    fill: {paddle: "model.set_state_dict(paddle.load({path}))"}
    finish: model.eval()
  flowvision:
    name: flowvision
    import: import oneflow
    fill: {oneflow: "model.load_state_dict(oneflow.load({path}))"}
    finish: model.eval()
  mindcv:
    name: mindcv
    import: import mindspore
    # load_param_into_net goes by the parameters' own names, which in RegNet are not their paths.
    fill: {mindspore: "model.load_state_dict(mindspore.load_checkpoint({path}))"}
    finish: model.set_train(False)

# Outputs whose names two libraries share, but not their meaning. transformers 5 projects these.
unlike_outputs: ["*_model_output.pooler_output"]

# Each kind of tokenizer, under the model type that it is usual for: the files that it reads, and
# its class in each library. With `exact`, only tokenizer.json says how it splits a text. `cleans`
# has the defaults by which transformers changes a text before SentencePiece gets it.
tokenizers:
  bert: {files: &wordpiece [vocab.txt], transformers: BertTokenizer, PaddleNLP: BertTokenizer,
         KerasHub: BertTokenizer}
  distilbert: {files: *wordpiece, transformers: DistilBertTokenizer, KerasHub: DistilBertTokenizer,
               PaddleNLP: BertTokenizer}  # its DistilBertTokenizer gives no tensors
  electra: {files: *wordpiece, transformers: BertTokenizer, PaddleNLP: ElectraTokenizer, KerasHub: ElectraTokenizer}
  ernie: {files: *wordpiece, transformers: BertTokenizer, PaddleNLP: ErnieTokenizer}
  megatron-bert: {files: *wordpiece, transformers: BertTokenizer, PaddleNLP: BertTokenizer}
  mpnet: {files: *wordpiece, transformers: MPNetTokenizer, PaddleNLP: MPNetTokenizer, exact: true}
  roformer: {files: *wordpiece, transformers: RoFormerTokenizer, PaddleNLP: RoFormerTokenizer}
  gpt2: {files: &pairs [vocab.json, merges.txt], transformers: GPT2Tokenizer, PaddleNLP: GPTTokenizer,
         KerasHub: GPT2Tokenizer}
  roberta: {files: *pairs, transformers: RobertaTokenizer, PaddleNLP: RobertaBPETokenizer, KerasHub: RobertaTokenizer}
  bart: {files: *pairs, transformers: BartTokenizer, PaddleNLP: BartTokenizer, KerasHub: BartTokenizer}
  clip: {files: *pairs, transformers: CLIPTokenizer, PaddleNLP: CLIPTokenizer, KerasHub: CLIPTokenizer}
  whisper: {files: *pairs, transformers: WhisperTokenizer, KerasHub: WhisperTokenizer}
  wav2vec2: {files: [vocab.json], transformers: Wav2Vec2CTCTokenizer}
  codegen: {files: *pairs, transformers: CodeGenTokenizer, PaddleNLP: CodeGenTokenizer}
  qwen2: {files: *pairs, transformers: Qwen2Tokenizer, PaddleNLP: Qwen2Tokenizer, KerasHub: QwenTokenizer}
  qwen3: {files: *pairs, transformers: Qwen2Tokenizer, KerasHub: Qwen3Tokenizer}
  qwen3_moe: {files: *pairs, transformers: Qwen2Tokenizer, KerasHub: Qwen3MoeTokenizer}
  t5: {files: [spiece.model], transformers: T5Tokenizer, PaddleNLP: T5Tokenizer, KerasHub: T5Tokenizer}
  albert: {files: [spiece.model], transformers: AlbertTokenizer, PaddleNLP: AlbertEnglishTokenizer,
           KerasHub: AlbertTokenizer, exact: true,
           cleans: {do_lower_case: true, keep_accents: false, replaced: {"``": '"', "''": '"'}}}
  deberta-v2: {files: [spm.model], transformers: DebertaV2Tokenizer, PaddleNLP: DebertaV2Tokenizer,
               KerasHub: DebertaV3Tokenizer}
  xlm-roberta: {files: [sentencepiece.bpe.model], transformers: XLMRobertaTokenizer, KerasHub: XLMRobertaTokenizer,
                exact: true}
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
  vocab.txt: assets/tokenizer/vocabulary.txt
  tokenizer.model: &spm assets/tokenizer/vocabulary.spm
  spiece.model: *spm
  spm.model: *spm
  sentencepiece.bpe.model: *spm
# The arguments of a preset's tokenizer, with their names in tokenizer_config.json.
preset_settings: {lowercase: do_lower_case, strip_accents: strip_accents, split_on_cjk: tokenize_chinese_chars,
                  add_prefix_space: add_prefix_space}
