"""Pairs in which both models are other people's, ported by running them and judged from outside."""

import json
import re
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import weightferry
from support.frameworks import run_script

CODE = Path(__file__).parents[1] / "integration" / "ports"
# For each library: its framework, the convention that its files have, and an output's suffix.
TORCH, PADDLE = ("torch", "torch", ".pt"), ("paddle", "paddle", ".pdparams")
KERAS = "tensorflow", "keras3", ".weights.h5"
LIBRARIES = {
    "torch": TORCH, "torchvision": TORCH, "timm": TORCH, "transformers": TORCH,
    "paddle": PADDLE, "paddlenlp": PADDLE, "keras": KERAS, "kerashub": KERAS,
    "tf": ("tensorflow", "keras", ".h5"), "flowvision": ("oneflow", "oneflow", ""),
    "mindcv": ("mindspore", "mindspore", ".ckpt"), "diffusers": TORCH, "paddleclas": PADDLE,
    "tfkeras": ("tensorflow", "keras", ".h5"), "mlx": ("mlx", "mlx", ".safetensors"),
}  # fmt: skip


class Pair(NamedTuple):
    source: str
    target: str
    inputs: str = "image 64"  # for the judge; the conversion finds its own unless there are two
    differs: str = ""  # a pattern that the diagnosis must match, where the programs differ

    def __str__(self):
        return f"{self.source}-{self.target}"


def both(model, source, target, *more):
    return Pair(f"{source}_{model}", f"{target}_{model}", *more)


LONG = "only a sequence of 4,351 tokens shows it"
FIRST = [
    both("resnet18", "torchvision", "paddle"),
    both("resnext50_32x4d", "torchvision", "paddle"),
    both("alexnet", "torchvision", "paddle", "image 224", "at classifier.1 .* scale of 0.5"),
    both("mobilenet_v2", "torchvision", "paddle"),
    both("mobilenet_v3_small", "torchvision", "paddle"),
    both("densenet121", "torchvision", "paddle"),
    both("squeezenet1_1", "torchvision", "paddle", "image 64", "at features.0 .* padding"),
    both("shufflenet_v2_x0_5", "torchvision", "paddle"),
    both("googlenet", "torchvision", "paddle", "image 224", "only the target gives"),
    both("resnet18", "paddle", "timm"),
    both("resnet18", "timm", "flowvision"),
    both("efficientnet_b0", "torchvision", "flowvision"),
    both("resnet18", "timm", "mindcv", "image 64", "at layer1.0.conv1: .* pooling"),
    both("regnet_y_400mf", "torchvision", "mindcv"),
    Pair("torchvision_densenet121", "keras_DenseNet121"),
    Pair("torchvision_resnet50", "keras_ResNet50", differs="at layer2.0.conv1 .* stride"),
    Pair("torchvision_mobilenet_v2", "keras_MobileNetV2", differs="at features.0.0 .* padding"),
    Pair("timm_tf_efficientnet_b0", "keras_EfficientNetB0", differs="0.003922.* preprocessing"),
    Pair("timm_convnext_tiny", "keras_ConvNeXtTiny"),
    Pair("timm_legacy_xception", "keras_Xception", "image 96", "at bn1 .* another epsilon"),
    Pair("transformers_ViTClassifier", "timm_vit", "image 32"),
    Pair("timm_vit", "tf_ViTClassifier", "image 32"),
    both("Swin", "transformers", "tf", "image 32"),
    both("ConvNext", "transformers", "tf"),
    *(both(own, "transformers", "tf", "tokens") for own in ("Bert", "MPNet", "DebertaV2")),
    both("T5", "transformers", "tf", "two tokens"),
    both("DistilBert", "tf", "transformers", "tokens"),
    *(
        both(own, "transformers", "paddlenlp", "tokens")
        for own in ("Bert", "Electra", "GPT2", "Llama", "Qwen2")
    ),
    both("Albert", "transformers", "paddlenlp", "tokens", "word_embeddings .* `padding_idx`"),
    both("Bart", "transformers", "paddlenlp", "two tokens"),
    Pair("transformers_Llama", "paddlenlp_LlamaFused", "tokens"),
    Pair("paddlenlp_LlamaFused", "transformers_Llama", "tokens"),
    both("Bert", "transformers", "kerashub", "tokens", "0.output.dense .* exact GELU"),
    *(both(own, "transformers", "kerashub", "tokens") for own in ("GPT2", "Llama")),
    both("DistilBert", "kerashub", "transformers", "tokens"),
]
# Each further set was chosen once the search had been tuned on those before it.
SECOND = [
    Pair("timm_efficientnet_b0", "torchvision_efficientnet_b0"),
    Pair("torchvision_regnet_y_400mf", "timm_regnety_004"),
    Pair("timm_mobilenetv2_100", "paddle_mobilenet_v2"),
    both("convnext_tiny", "torchvision", "timm"),
    Pair("keras_ConvNeXtTiny", "torchvision_convnext_tiny"),
    Pair("torchvision_swin_t", "timm_swin_tiny_patch4_window7_224", "image 224"),
    both("vit", "torchvision", "timm", "image 32"),
    Pair("transformers_ViTClassifier", "torchvision_vit", "image 32"),
    Pair("torchvision_vit", "tf_ViTClassifier", "image 32"),
    both("mobilenet_v2", "flowvision", "paddle"),
    both("regnet_y_400mf", "mindcv", "torchvision"),
    Pair("keras_DenseNet121", "paddle_densenet121"),
    *(both(own, "transformers", "tf") for own in ("RegNet", "Segformer")),
    both("ResNet", "tf", "transformers"),
    *(both(own, "transformers", "tf", "image 32") for own in ("DeiT", "Data2VecVision")),
    *(
        both(own, "transformers", "tf", "tokens")
        for own in ("Roberta", "MobileBert", "XLNet", "GPTJ", "OPT", "GPT2")
    ),
    both("Pegasus", "transformers", "tf", "two tokens"),
    both("Bert", "tf", "paddlenlp", "tokens"),
    both("T5", "paddlenlp", "transformers", "two tokens"),
    *(both(own, "transformers", "paddlenlp", "tokens") for own in ("Bloom", "Mistral")),
    both("RoFormer", "transformers", "paddlenlp", "tokens", "fits its 32x32 values.* --reinit"),
    both("Mixtral", "kerashub", "transformers", "tokens", LONG),
    both("Mixtral", "transformers", "kerashub", "tokens", LONG),
    both("Mistral", "transformers", "kerashub", "tokens", LONG),
    both("Gemma", "transformers", "kerashub", "tokens"),
    both("Llama", "kerashub", "transformers", "tokens"),
    Pair("kerashub_Llama", "paddlenlp_LlamaFused", "tokens", LONG),
]
THIRD = [
    both("mnasnet0_5", "torchvision", "flowvision"),
    both("poolformer_s12", "timm", "flowvision", "image 64", "at head.norm .* pooling"),
    both("convnext_tiny", "timm", "mindcv", "image 64", "0.mlp.fc2 .* exact GELU"),
    both("pvt_v2_b0", "timm", "mindcv", "image 224", "at patch_embed.proj .* padding"),
    both("ghostnet_100", "timm", "mindcv"),
    both("densenet121", "mindcv", "flowvision"),
    both("vit_tiny_patch16_224", "flowvision", "timm", "image 224"),
    Pair("timm_mobilenetv3_small_100", "paddle_mobilenet_v3_small", differs="at bn1 .* epsilon"),
    *(both(own, "transformers", "tf") for own in ("Cvt", "MobileViT", "ConvNextV2")),
    *(
        both(own, "transformers", "tf", "tokens")
        for own in ("ConvBert", "Deberta", "Funnel", "XLM", "CTRL", "Albert")
    ),
    *(
        both(own, "transformers", "paddlenlp", "tokens", "word_embeddings .* `padding_idx`")
        for own in ("Ernie", "MegatronBert", "DebertaV2")
    ),
    both("CodeGen", "transformers", "paddlenlp", "tokens"),
    both("Gemma", "transformers", "paddlenlp", "tokens", "0.mlp.down_proj.* GELU"),
    both("Roberta", "transformers", "kerashub", "tokens", "token_type_embeddings, which only"),
    both("GPTNeoX", "transformers", "kerashub", "tokens", "0.mlp.dense_4h_to_h .* exact GELU"),
    both("MBart", "paddlenlp", "transformers", "two tokens", "layernorm_embedding .* scale"),
    both("Bloom", "paddlenlp", "kerashub", "tokens"),
    *(both(own, "transformers", "kerashub", "tokens") for own in ("Phi3", "Qwen2")),
    both("Qwen3", "transformers", "kerashub", "tokens", "q_norm.*epsilon"),
    *(both(own, "transformers", "kerashub", "two tokens") for own in ("Bart", "T5")),
    *(both(own, "kerashub", "transformers", "tokens") for own in ("GPT2", "Bloom", "Gemma")),
]
FOURTH = [
    Pair("torchvision_vgg16", "keras_VGG16", "image 224"),
    Pair("timm_inception_v3", "keras_InceptionV3", "image 96", "bn.weight, for which the target"),
    Pair("timm_tf_efficientnetv2_b0", "keras_EfficientNetV2B0"),
    Pair("timm_tf_mobilenetv3_small_100", "keras_MobileNetV3Small"),
    Pair("timm_mobilenetv1_100", "paddle_mobilenet_v1", differs="runs ReLU6"),
    both("inception_v3", "timm", "paddle", "image 96", "at Conv2d_1a_3x3.bn .* another epsilon"),
    both("resnet18", "timm", "kerashub"),
    both("res2net50_26w_4s", "timm", "flowvision"),
    both("swin_tiny_patch4_window7_224", "flowvision", "timm", "image 224"),
    Pair("timm_mixer_s32_224", "flowvision_mlp_mixer_s32_224", "image 224"),
    Pair("timm_convit_tiny", "mindcv_convit_tiny", "image 224", "0.mlp.fc2.* exact GELU"),
    both("SwiftFormer", "transformers", "tf"),
    *(both(own, "transformers", "kerashub", "image 32") for own in ("ViT", "Dinov2")),
    both("Whisper", "transformers", "tf", "speech and tokens"),
    both("CLIP", "transformers", "tf", "tokens and image"),
    both("Wav2Vec2", "transformers", "tf", "floats 2 3200"),
    both("Hubert", "tf", "transformers", "floats 2 3200"),
    *(
        both(own, "transformers", "tf", "tokens")
        for own in ("XGLM", "LayoutLM", "Longformer", "RemBert", "Esm", "Mistral")
    ),
    both("OpenAIGPT", "transformers", "tf", "tokens", "0.mlp.c_proj .* exact GELU"),
    *(both(own, "transformers", "tf", "tokens") for own in ("BertForMaskedLM", "GPT2LMHeadModel")),
    both("RobertaForMaskedLM", "tf", "transformers", "tokens"),
    both("Marian", "transformers", "tf", "two tokens"),
    both("BartForConditionalGeneration", "tf", "transformers", "two tokens"),
    *(
        both(own, "transformers", "paddlenlp", "tokens")
        for own in ("BertForMaskedLM", "LlamaForCausalLM", "DistilBert", "OPT")
    ),
    both("MPNet", "transformers", "paddlenlp", "tokens", "word_embeddings .* `padding_idx`"),
    # PaddleNLP's Fourier transform runs over the batch too.
    both(
        "FNet", "transformers", "paddlenlp", "tokens", "0.fourier.output.LayerNorm .* what enters"
    ),
    *(
        both(own, "paddlenlp", "transformers", "tokens")
        for own in ("BertForQuestionAnswering", "XLNet", "SqueezeBert")
    ),
    both("Nystromformer", "paddlenlp", "transformers", "tokens", "`padding_idx`"),
    both("MT5ForConditionalGeneration", "transformers", "paddlenlp", "two tokens", "of 0.1768"),
    both("Blenderbot", "transformers", "paddlenlp", "two tokens", "0.self_attn_layer_norm.* scale"),
    both("Albert", "transformers", "kerashub", "tokens", "0.ffn_output .* exact GELU"),
    *(
        both(own, "transformers", "kerashub", "tokens")
        for own in ("OPT", "FNet", "Falcon", "Qwen3Moe")
    ),
]
FIFTH = [
    *(Pair(f"transformers_{own}ForCausalLM", f"mlx_{own}", "tokens") for own in ("Llama", "Phi3")),
    Pair("transformers_GemmaForCausalLM", "mlx_Gemma", "tokens", "0.mlp.down_proj.* exact GELU"),
    Pair("transformers_GPT2LMHeadModel", "mlx_GPT2", "tokens", "h.0.mlp.c_fc .*32x48"),
    Pair("mlx_Qwen2", "paddlenlp_Qwen2ForCausalLM", "tokens"),
    Pair("diffusers_UNet", "scrambled_diffusers_UNet", "noisy image"),
    Pair("diffusers_TextUNet", "scrambled_diffusers_TextUNet", "noisy image and text"),
    Pair("torchvision_densenet121", "tfkeras_DenseNet121"),
    Pair(
        "tfkeras_MobileNetV2",
        "timm_mobilenetv2_100",
        differs="at Conv1/kernel .* Tested cause: another padding",
    ),
    Pair(
        "timm_lcnet_100", "paddleclas_PPLCNet_x1_0", differs="at conv_head .* adds conv_head.bias"
    ),
    Pair("timm_dla34", "paddleclas_DLA34"),
    Pair("timm_rexnet_100", "paddleclas_ReXNet_1_0"),
]
PAIRS = FIRST + SECOND + THIRD + FOURTH + FIFTH
MISSED = [
    # KerasHub's DINOv2 computes with a copy of its position table, which it makes as it loads.
    both("Dinov2", "transformers", "kerashub", "image 32"),
    # These stop, and ask about layers that no input reaches.
    *(both(own, "transformers", "tf", "tokens") for own in ("Longformer", "Esm", "XLNet")),
    # At its second image size, one layer is just past the tolerance.
    both("MobileViT", "transformers", "tf"),
]


def scrambled(pairs):
    """With the targets' modules renamed and reordered. Keras's cannot be, once they are built."""
    named = [pair for pair in pairs if library_of(pair.target)[0] not in ("tensorflow", "mlx")]
    named = [pair for pair in named if not pair.target.startswith("scrambled_")]
    return [pair._replace(target=f"scrambled_{pair.target}") for pair in named]


class Outcome(NamedTuple):
    verdict: str  # right, wrong, diagnosed, misdiagnosed or refused
    seconds: float
    message: str
    unproved: tuple = ()


def library_of(name):
    return LIBRARIES[name.removeprefix("scrambled_").partition("_")[0]]


def inputs_for(kind):
    random = np.random.default_rng(7)
    if kind.startswith("image"):
        side = int(kind.split()[1])
        return {"pixel_values": random.standard_normal((2, 3, side, side), "f4")}
    if kind.startswith("floats"):
        return {"x": random.standard_normal(tuple(map(int, kind.split()[1:])), "f4")}
    if kind.startswith("noisy image"):
        has_text = kind.endswith("text")
        sample = random.standard_normal((2, 3 + has_text, 16, 16), "f4")
        text = {"encoder_hidden_states": random.standard_normal((2, 7, 24), "f4")}
        return {"sample": sample, "timestep": np.array([3, 40]), **(text if has_text else {})}
    if kind == "tokens and image":
        return inputs_for("tokens") | inputs_for("image 32")
    if kind == "speech and tokens":
        features, tokens = random.standard_normal((2, 6, 20), "f4"), inputs_for("tokens")
        return {"input_features": features, "decoder_input_ids": tokens["input_ids"]}
    names = ["input_ids", "decoder_input_ids"][: 1 + kind.startswith("two")]
    return {name: random.integers(3, 101, (2, 8)) for name in names}


class Bench:
    """A folder of randomised sources, with what each gives on the judge's inputs."""

    def __init__(self, folder, pairs, models="libraries.py:{library}_{model}"):
        self.folder, self.models, self.sources = folder, models, {}
        for kind in {pair.inputs for pair in pairs}:
            np.savez(folder / f"{kind}.npz", **inputs_for(kind))
        wanted = sorted({(pair.source, pair.inputs) for pair in pairs})
        for framework in {library_of(name)[0] for name, _ in wanted}:
            own = [key for key in wanted if library_of(key[0])[0] == framework]
            jobs = [self._job(*key, save=folder / " ".join(key)) for key in own]
            self.sources.update(zip(own, self._run(framework, jobs)))

    def reference(self, name):
        library, _, model = name.partition("_")
        return f"{CODE}/{self.models.format(library=library, model=model)}"

    def _job(self, name, kind, **more):
        return {
            "model": self.reference(name),
            "inputs": self.folder / f"{kind}.npz",
            "outputs": f"{next(iter(more.values()))}.npz",
            "convention": library_of(name)[1],
            "is_channels_first": name.removeprefix("scrambled_").startswith("tf_"),
            **more,
        }

    def _run(self, framework, jobs):
        (listing := self.folder / f"{framework}.json").write_text(json.dumps(jobs, default=str))
        return run_script(framework, "run_models.py", framework, listing)

    def source(self, pair):
        return self.sources[pair.source, pair.inputs]

    def output(self, pair):
        return self.folder / f"{pair}{library_of(pair.target)[2]}"

    def flags(self, pair):
        flags = {
            "to": "keras"
            if library_of(pair.target)[0] == "tensorflow"
            else library_of(pair.target)[0],
            "source_model": self.reference(pair.source),
            "target_model": self.reference(pair.target),
        }
        if not re.fullmatch(r"tokens|image \d+|noisy .*", pair.inputs):
            flags["inputs"] = self.folder / f"{pair.inputs}.npz"
        return flags

    def convert(self, pair, **more):
        flags = {**self.flags(pair), "mapping": "none", "force": True, **more}
        return weightferry.convert(self.source(pair), self.output(pair), **flags)

    def run(self, files):
        """Each (model, file, inputs) is loaded by its framework and run. Outputs go to FILE.npz."""
        for framework in {library_of(name)[0] for name, _, _ in files}:
            own = [entry for entry in files if library_of(entry[0])[0] == framework]
            self._run(framework, [self._job(name, kind, load=path) for name, path, kind in own])

    def agree(self, pairs):
        """For each pair that was converted: whether its output, loaded by its framework, agrees."""
        self.run([(pair.target, self.output(pair), pair.inputs) for pair in pairs])
        return [self._agrees(pair) for pair in pairs]

    def _agrees(self, pair):
        wanted = np.load(self.folder / f"{pair.source} {pair.inputs}.npz")["arr_0"]
        given = np.load(f"{self.output(pair)}.npz").values()
        tolerance = 5e-4 * np.abs(wanted).max()
        return any(
            own.shape == wanted.shape and np.abs(own - wanted).max() <= tolerance for own in given
        )

    def attempt(self, pair):
        """The outcome, with "ported" for one that has yet to be judged."""
        started = time.perf_counter()
        try:
            report = self.convert(pair)
        except weightferry.ConverterError as error:
            verdict = "refused"
            if pair.differs:
                verdict = "diagnosed" if re.search(pair.differs, str(error)) else "misdiagnosed"
            return Outcome(verdict, time.perf_counter() - started, str(error))
        message, unproved = "\n".join([str(report), *report.warnings]), report.mapping["unproved"]
        return Outcome("ported", time.perf_counter() - started, message, tuple(unproved))

    def outcomes(self, pairs):
        outcomes = {pair: self.attempt(pair) for pair in pairs}
        ported = [pair for pair in pairs if outcomes[pair].verdict == "ported"]
        for pair, agrees in zip(ported, self.agree(ported)):
            outcomes[pair] = outcomes[pair]._replace(verdict="right" if agrees else "wrong")
        return outcomes
