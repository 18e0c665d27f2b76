"""Merges PEFT's adapters for many model types, and has transformers load each result."""

import warnings

import weightferry
from support.frameworks import run_script

_OF_TEXT = ("linear", "biases", "tokens", "copied head", "copied table", "copied tokens",
            "tied tokens", "tied update", "adapted tokens", "some tokens")  # fmt: skip
_DECODERS = (
    "Llama", "Mistral", "Qwen2", "Qwen3", "Gemma", "Gemma2", "Gemma3", "Phi", "Phi3", "GPTNeoX",
    "GPTJ", "OPT", "Bloom", "Falcon", "Starcoder2", "GPTBigCode", "Cohere", "Olmo2",
)  # fmt: skip
_MIXTURES = ("Mixtral", "Qwen2Moe", "Qwen3Moe", "Olmoe", "GptOss", "GraniteMoe")
_ENCODERS = ("Bert", "Roberta", "Albert", "DistilBert", "Electra", "DebertaV2", "ModernBert")
_GENERATORS = (
    "Bart",
    "MBart",
    "T5",
    "Whisper",
    "Gemma3",
    "Llava",
    "Qwen2_5_VL",
    "Qwen2VL",
    "PaliGemma",
)
_OF_IMAGES = ("ViT", "DeiT", "Dinov2", "Beit")
_OPTIONS = {
    **{f"{name}ForCausalLM": _OF_TEXT for name in _DECODERS},
    **{f"{name}ForCausalLM": ("linear", "experts", "copied tokens") for name in _MIXTURES},
    **{f"{name}ForMaskedLM": (*_OF_TEXT, "task") for name in _ENCODERS},
    **{f"{name}ForConditionalGeneration": _OF_TEXT for name in _GENERATORS},
    **{f"{name}ForImageClassification": ("linear", "biases") for name in _OF_IMAGES},
    "GPT2LMHeadModel": (*_OF_TEXT, "task"),
    "LlamaForCausalLM": (*_OF_TEXT, "task"),
    "CLIPModel": ("linear", "biases"),
    "MambaForCausalLM": _OF_TEXT[3:],  # PEFT refuses to adapt all its linear layers
}  # fmt: skip
CASES = [
    f"{model_class}/{option}" for model_class, options in _OPTIONS.items() for option in options
]


def survey(folder, cases):
    """Return each case's verdict, and what went wrong: right, wrong, refused or unsaved."""
    outcomes = {}
    for case, problem in run_script(
        "writers", "write_adapter_survey.py", "write", folder, *cases
    ).items():
        if problem:
            outcomes[case] = "unsaved", problem
            continue
        flags = {"merge_lora": folder / case / "adapter", "accept": "tied-update"}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                weightferry.convert(folder / case / "base", folder / case / "out", "hf", **flags)
        except weightferry.ConverterError as error:
            outcomes[case] = "refused", str(error)
    merged = [case for case in cases if case not in outcomes]
    for case, problem in run_script(
        "writers", "write_adapter_survey.py", "judge", folder, *merged
    ).items():
        outcomes[case] = ("wrong" if problem else "right"), problem
    return outcomes
