"""Every layout, as a live target and as a recorded source, judged by somebody else's model."""

import json
import random
import shutil

import pytest
from support.frameworks import OUTPUTS, assert_forward_parity, cell_of, record

import converter
from converter.registry.index import Registry

pytestmark = pytest.mark.integration

REGISTRY = Registry()
# Models beyond each architecture's usual one, and the layouts that can express them.
SPECIAL = {
    "llama+tied.causal_lm": ["paddlenlp", "paddlenlp-fused", "kerashub"],
    "llama+mistral.causal_lm": ["paddlenlp", "kerashub", "flax"],
    "llama+qwen2.causal_lm": ["paddlenlp", "kerashub"],
    "t5+gated.generation": ["paddlenlp", "tf_model", "flax"],
    "t5+mt5.generation": ["paddlenlp", "tf_model", "flax"],
    "roberta+xlm.masked_lm": ["paddlenlp", "tf_model", "flax"],
    "roberta+camembert.masked_lm": ["paddlenlp"],
    "resnet+transformers.classification": ["torchvision"],
    "resnet+50.classification": [
        "paddle",
        "flowvision",
        "mindcv",
        "kerashub",
        "kerashub-preset",
        "tf_model",
        "transformers",
        "flax",
    ],
    "resnet+next.classification": ["paddle", "flowvision", "mindcv"],
    "resnet+wide.classification": ["paddle"],
    "resnet+v1.classification": ["keras"],
    "qwen3+tied.causal_lm": ["paddleformers", "kerashub"],
    "deberta_v2+v3.base": ["paddlenlp"],
    "t5+flan.generation": ["kerashub"],
    "roberta+xlmr.classification": ["kerashub"],
    "wav2vec2+large.ctc": ["tf_model"],
    "efficientnet+b2.base": ["flowvision", "timm"],
    "mobilenet_v3+large.base": ["paddle"],
    "regnet+x.base": ["mindcv"],
    "convnext+tiny.classification": ["torchvision"],
}

# These are built at their published sizes, so CI runs one layout of each.
LARGE = ("densenet", "efficientnet", "mobilenet", "regnet", "resnet+", "shufflenet", "vgg")


def sampled(all_cells):
    by_model = {}
    for cell in all_cells:
        by_model.setdefault(cell.values[0], []).append(cell)
    for model, own in by_model.items():
        usual = [cell for cell in own if not cell.marks]
        others = [cell for cell in usual if cell.values[1] != "torchvision"] or usual
        kept = (
            random.Random(model).sample(others, 1) if model.startswith(LARGE) and usual else usual
        )
        yield from (
            c if c in kept else pytest.param(*c.values, marks=pytest.mark.survey) for c in own
        )


def cells():
    for architecture in REGISTRY.names():
        for layout in REGISTRY.layouts(architecture):
            for head in layout.heads:
                has_model = layout.variant(head, {}).declared.model
                is_made = (architecture, head) != ("resnet", "base")
                is_made &= layout.name != "mindone-folder"  # test_library_folders.py runs those
                is_made &= str(layout) not in ("resnet/keras", "convnext/torchvision")
                if has_model and is_made:
                    yield cell_of(architecture, layout, head, most=1)
    for model, layouts in SPECIAL.items():
        yield from (pytest.param(model, layout) for layout in layouts)


@pytest.mark.parametrize(("model", "layout"), list(sampled(cells())))
def test_layout_computes_what_its_source_does(models, tmp_path, model, layout):
    architecture, head = model.partition(".")[0].partition("+")[0], model.partition(".")[2]
    name, to = OUTPUTS[REGISTRY.layout(architecture, layout).convention.name]
    source, there, back = models / model, tmp_path / name, tmp_path / "back" / "model.pt"
    options = {"layout": layout, "set": {"head": head}}
    converter.convert(source, there, to, **options)
    size = {}
    if REGISTRY.layout(architecture, layout).declared.exact_at:
        assert "only pictures of" in str(converter.verify(source, there, "forward", **options))
        side = json.loads((source / "config.json").read_text())["image_size"]
        size = {"input_shape": f"2x3x{side}x{side}"}
    onward = converter.verify(source, there, "forward", **options, **size)
    assert_forward_parity(onward)

    if (source / "config.json").exists():
        shutil.copy(source / "config.json", there if there.is_dir() else tmp_path)
    first = converter.inspect(source)
    home = "insightface" if architecture == "iresnet" else first.layout
    options = {"layout": home, "set": {"head": head}}
    assert converter.convert(there, back, **options).mapping["source_layout"] == layout
    converter.record(there, tmp_path / "there.wfref", set={"head": head}, **size)
    returned = converter.verify(tmp_path / "there.wfref", back, "forward", layout=home)
    assert_forward_parity(returned)

    forwards = [report.levels["forward"] for report in (onward, returned)]
    assert all(len(f["unseen_layers"]) <= max(3, f["compared_layers"] // 4) for f in forwards)
    error = max(forward["max_error"] for forward in forwards)
    record(
        architecture=architecture,
        layout=layout,
        model=model,
        error=error,
        judge=forwards[0]["target"],
    )
    shutil.rmtree(tmp_path)
