"""A converted diffusers pipeline draws its source's image."""

import json
import shutil

import numpy as np
import pytest
from support.frameworks import printed_lines, run_script, written_by

import converter

pytestmark = pytest.mark.integration

saves = written_by("writers", "write_pipelines.py")


def test_the_printed_lines_draw_the_sources_image(saves, tmp_path):
    def lines(source, name, to=None, **flags):
        return printed_lines(converter.convert(source, f"{tmp_path}/{name}/", to, **flags))

    def own(name, *more):
        opening = f"pipeline = DiffusionPipeline.from_pretrained({str(saves / name)!r})"
        return ["from diffusers import DiffusionPipeline", opening, *more]

    lora = saves / "lora.safetensors"
    zipped = shutil.make_archive(tmp_path / "whole", "zip", saves, "plain")
    pairs = {
        name: (own("plain"), lines(saves / name, name))
        for name in ("pickled", "sharded", "variants")
    } | {
        "zipped": (own("plain"), lines(zipped, "zipped", "hf", max_shard_size="30kB")),
        "half": (own("rounded"), lines(saves / "plain", "half", dtype="float16", level="load")),
        "merged": (
            own("plain", f"pipeline.load_lora_weights({str(lora)!r})"),
            lines(saves / "plain", "merged", merge_lora=lora, verify=True),
        ),
    }
    drawn = run_script("writers", "draw_images.py", json.dumps(sum(pairs.values(), ())))
    images = dict(zip(pairs, np.reshape(drawn, (len(pairs), 2, -1))))
    for name, (wanted, got) in images.items():
        np.testing.assert_allclose(got, wanted, atol=2e-4, err_msg=name)
    assert np.abs(images["merged"] - images["zipped"]).max() > 1e-2
