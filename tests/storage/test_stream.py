"""--stream, with huggingface_hub's own client and a hub on loopback."""

import json
import shutil
import signal
import subprocess
import sys

import pytest
from support.builders import command, saved, tree_of, weights
from support.hub_server import serving
from support.stored_cases import SAVES

import converter

CONFIG = {"model_type": "llama", "num_attention_heads": 4, "architectures": ["LlamaForCausalLM"]}
BLOCK = {f"self_attn.{letter}_proj": (256, 256) for letter in "qkvo"} | {
    "mlp.gate_proj": (512, 256), "mlp.up_proj": (512, 256), "mlp.down_proj": (256, 512),
    "input_layernorm": (256,), "post_attention_layernorm": (256,),
}  # fmt: skip
LAYERS = {
    "model.embed_tokens": (900, 256),
    **{f"model.layers.{at}.{name}": shape for at in range(3) for name, shape in BLOCK.items()},
    "model.norm": (256,),
    "lm_head": (900, 256),
}
MODEL = weights({f"{name}.weight": shape for name, shape in LAYERS.items()})
TO_PADDLE = ("out/", "--to=paddle", "--layout=paddlenlp-fused")


def publish(hub, tensors=MODEL, name="model.safetensors", **config):
    shutil.rmtree(hub.folder, ignore_errors=True)
    saved(hub.folder, tensors, name, CONFIG | config, max_shard_size="1500KB")
    hub.shards = sorted(path.name for path in hub.folder.glob("*-of-*"))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with serving(tmp_path / "served") as server:
        publish(server)
        server.here, server.home = tmp_path / "here", tmp_path / "home"
        yield server


def stream(hub, *arguments, source="hf://us/m"):
    return command("convert", source, *arguments, "--stream", env=hub.variables(hub.home))


def assert_as_unstreamed(hub, output, *flags):
    """Also that nothing else is left, here or in the hub's cache."""
    found = tree_of(hub.here)
    (plain := hub.here.with_name("plain")).mkdir()
    done = command("convert", hub.folder, output, *flags, cwd=plain)
    assert done.returncode == 0, done.stderr
    assert found.keys() == tree_of(plain).keys() and found == tree_of(plain)
    assert not list(hub.here.rglob(".weightferry*"))


def fetched_shards(hub):
    return [name for name in hub.downloads if "-of-" in name]


def interrupt(hub, at, *arguments, number=signal.SIGKILL):
    """End a run when it asks for a shard."""
    argv = [sys.executable, "-m", "converter", "convert", "hf://us/m", *arguments, "--stream"]

    def end_it(name):
        if name == hub.shards[at]:
            process.send_signal(number)
            process.wait()

    hub.on_download = end_it
    process = subprocess.Popen(argv, env=hub.variables(hub.home), stderr=subprocess.PIPE, text=True)
    message = process.communicate(timeout=60)[1]
    assert process.returncode in (-number, 128 + number) and not (hub.here / "out").exists()
    hub.on_download = lambda name: None
    hub.downloads.clear()
    return message


@pytest.mark.parametrize(
    "arguments",
    [
        TO_PADDLE,
        ("out/", "--to=hf", "--dtype=bfloat16", "--max-shard-size=2MB"),
        ("out/", "--to=kerashub"),
        ("out/", "--to=mindspore"),
        ("out/", "--to=oneflow"),
        ("out/", "--to=flax"),
        ("out/", "--to=tensorflow", "--mapping=kinds"),
        ("out.pt",),
        ("out.gguf",),
        ("out.npz",),
    ],
    ids=" ".join,
)
def test_a_killed_run_goes_on_and_writes_the_same_bytes(hub, arguments):
    interrupt(hub, 3, *arguments)
    done = stream(hub, *arguments)
    assert done.returncode == 0, done.stderr
    assert fetched_shards(hub) == hub.shards[3:]
    assert_as_unstreamed(hub, *arguments)


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin"])
def test_each_shard_is_fetched_once_and_two_at_most_are_on_the_disk(hub, name):
    publish(hub, name=name)
    held = []
    hub.on_download = lambda _: held.append(
        sum(path.is_file() for path in hub.here.glob(".weightferry*/source/*"))
    )
    assert stream(hub, *TO_PADDLE).returncode == 0
    assert fetched_shards(hub) == hub.shards and len(hub.shards) > 5
    assert max(held) == 1  # beside the one that is asked for
    assert sum(hub.sent.values()) < sum(map(len, tree_of(hub.folder).values())) + 800_000  # indexes
    assert sum(map(len, tree_of(hub.home).values())) < 1000
    assert_as_unstreamed(hub, *TO_PADDLE)


def test_a_layer_whose_parts_lie_far_apart(hub):
    keys = [name for name in MODEL if "k_proj" in name]
    publish(hub, {name: MODEL[name] for name in sorted(MODEL, key=keys.__contains__)})
    assert stream(hub, *TO_PADDLE).returncode == 0
    assert_as_unstreamed(hub, *TO_PADDLE)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_goes_on(hub, number):
    assert "Run it again to go on" in interrupt(hub, 2, *TO_PADDLE, number=number)
    assert stream(hub, *TO_PADDLE).returncode == 0
    assert fetched_shards(hub) == hub.shards[2:]
    assert_as_unstreamed(hub, *TO_PADDLE)


def test_a_failed_download_keeps_what_is_done(hub):
    hub.on_download = lambda name: 403 * (name == hub.shards[4])
    done = stream(hub, *TO_PADDLE)
    assert done.returncode == 2 and "403" in done.stderr and "then goes on" in done.stderr
    assert not (hub.here / "out").exists()
    hub.on_download, hub.downloads = lambda name: None, []
    assert stream(hub, *TO_PADDLE).returncode == 0 and fetched_shards(hub) == hub.shards[4:]
    assert_as_unstreamed(hub, *TO_PADDLE)


@pytest.mark.parametrize("part", ["output/out/*.pdparams", "source/*", "journal.jsonl"])
def test_what_a_crash_has_damaged_is_not_taken_over(hub, part):
    interrupt(hub, 4, *TO_PADDLE)
    for file in filter(lambda path: path.is_file(), hub.here.glob(f".weightferry*/{part}")):
        with open(file, "r+b") as opened:
            opened.seek(file.stat().st_size // 4)
            opened.write(bytes(file.stat().st_size // 2))
    assert stream(hub, *TO_PADDLE).returncode == 0
    assert fetched_shards(hub)[0] in hub.shards[:4]
    assert_as_unstreamed(hub, *TO_PADDLE)


def test_other_flags_start_anew(hub):
    interrupt(hub, 3, "out.pt")
    turned = ("out.pt", "--transpose=*o_proj.weight")  # every tensor keeps its place and its size
    assert stream(hub, *turned).returncode == 0 and fetched_shards(hub) == hub.shards
    assert_as_unstreamed(hub, *turned)


def test_a_new_commit_is_never_mixed_with_the_old(hub):
    interrupt(hub, 3, *TO_PADDLE)
    hub.commit = "b" * 40
    publish(hub, {name: -values for name, values in MODEL.items()})
    assert stream(hub, *TO_PADDLE).returncode == 0
    assert_as_unstreamed(hub, *TO_PADDLE)


def test_tied_tensors_in_the_first_and_the_last_shard_are_compared(hub):
    table, arguments = MODEL["model.embed_tokens.weight"], ("out.gguf",)
    publish(hub, MODEL | {"lm_head.weight": table.copy()}, tie_word_embeddings=True)
    interrupt(hub, 3, *arguments)
    assert stream(hub, *arguments).returncode == 0 and fetched_shards(hub) == hub.shards[3:]
    assert "output.weight" not in converter.load("out.gguf")
    assert sum(hub.sent.values()) < 1.06 * sum(map(len, tree_of(hub.folder).values()))
    (other := table.copy())[400, 7] += 1
    publish(hub, MODEL | {"lm_head.weight": other}, tie_word_embeddings=True)
    plain = command("convert", hub.folder, "../plain.gguf")
    done = stream(hub, "other.gguf")
    assert "differ" in plain.stderr and "differ" in done.stderr
    assert done.returncode == plain.returncode


@pytest.mark.parametrize("case", ["awq", "gptq in any order", "nf4"])
def test_quantised_layers_whose_parts_lie_in_several_shards(hub, case):
    shutil.rmtree(hub.folder)
    tensors, config = converter.load(SAVES / case / "model"), SAVES / case / "model/config.json"
    settings = json.loads(config.read_text())
    saved(hub.folder, dict(tensors), "model.safetensors", settings, max_shard_size="3KB")
    assert stream(hub, "out/", "--to=hf", "--dequantize").returncode == 0
    assert len(fetched_shards(hub)) > 2
    assert_as_unstreamed(hub, "out/", "--to=hf", "--dequantize")


def test_an_error_of_the_conversion_leaves_nothing(hub):
    publish(
        hub,
        MODEL
        | {"model.layers.1.mlp.up_proj.weight": 1e9 * MODEL["model.layers.1.mlp.up_proj.weight"]},
    )
    done = stream(hub, "out/", "--to=hf", "--dtype=float16")
    assert done.returncode == 2 and "too large for float16" in done.stderr
    assert not list(hub.here.iterdir())


def test_a_corrupt_shard_stops_it(hub):
    publish(hub, name="pytorch_model.bin")
    data = bytearray((shard := hub.folder / hub.shards[2]).read_bytes())
    data[len(data) // 2] ^= 1
    shard.write_bytes(data)
    done = stream(hub, *TO_PADDLE)
    assert done.returncode == 2 and "checksum does not match" in done.stderr
    assert not list(hub.here.iterdir())


def test_a_dry_run_and_a_refusal_download_no_shard(hub):
    assert stream(hub, "out.pt", "--dtype=float16", "--dry-run").returncode == 0
    (hub.here / "out.pt").touch()
    assert "already exists" in stream(hub, "out.pt").stderr
    assert not fetched_shards(hub) and sum(hub.sent.values()) < 300_000


def test_what_the_hubs_cache_holds_is_read_there_and_stays(hub):
    environment = hub.variables(hub.home)
    assert command("convert", "hf://us/m", "../first.pt", env=environment).returncode == 0
    hub.downloads.clear()
    cached = tree_of(hub.home)
    assert stream(hub, *TO_PADDLE).returncode == 0
    assert not hub.downloads and tree_of(hub.home) == cached
    assert_as_unstreamed(hub, *TO_PADDLE)


def test_a_pipeline(hub):
    shutil.rmtree(hub.folder)
    index = {"_class_name": "DiffusionPipeline"}
    for name in ("unet", "vae"):
        file, config = "diffusion_pytorch_model.safetensors", {"_class_name": "AutoencoderKL"}
        tensors = weights({f"conv{at}.weight": (40, 30, 3, 3) for at in range(3)}, len(name))
        saved(hub.folder / name, tensors, file, config, max_shard_size="50KB")
        index[name] = ["diffusers", "AutoencoderKL"]
    (hub.folder / "model_index.json").write_text(json.dumps(index))
    done = stream(hub, "out/", "--to=hf", "--dtype=float16")
    assert done.returncode == 0 and len(fetched_shards(hub)) == 6, done.stderr
    assert sum(map(len, tree_of(hub.home).values())) < 5000
    assert_as_unstreamed(hub, "out/", "--to=hf", "--dtype=float16")


def test_a_server_that_gives_no_parts_is_named(hub):
    hub.gives_parts = False
    done = stream(hub, *TO_PADDLE)
    assert done.returncode == 2 and "gives no parts of files" in done.stderr


@pytest.mark.parametrize(
    ("source", "output", "flags", "cause"),
    [
        ("hf://us/m", "out.pt", {"verify": True}, "keeps none of the source"),
        ("hf://us/m", "out/", {"to": "paddle", "write_model": True}, "keeps none of the source"),
        ("hf://us/m", "out/", {"to": "onnx"}, "must load the whole model"),
    ],
)
def test_what_needs_the_whole_source_is_refused(tmp_path, source, output, flags, cause):
    with pytest.raises(converter.UsageError, match=cause):
        converter.convert(source, f"{tmp_path}/{output}", stream=True, **flags)


def test_a_batch_streams_each_item_and_its_sweep_spares_a_killed_runs_work(hub):
    interrupt(hub, 3, "zoo/m.pt")
    flags = ("--out=zoo", "--to=safetensors", "--stream")
    done = command("batch", "hf://us/m", *flags, env=hub.variables(hub.home))
    assert done.returncode == 0 and fetched_shards(hub) == hub.shards, done.stderr
    assert converter.diff(hub.folder, next(hub.here.glob("zoo/m*.safetensors")))
    hub.downloads.clear()
    assert stream(hub, "zoo/m.pt").returncode == 0 and fetched_shards(hub) == hub.shards[3:]


def test_a_local_source_is_converted_as_ever(hub):
    done = stream(hub, "out.pt", "--verify", "--level=weights", source=hub.folder)
    assert done.returncode == 0 and "--stream has no effect" in done.stderr
    assert_as_unstreamed(hub, "out.pt")


def test_two_runs_do_not_share_a_stage(hub):
    def start_another(name):
        if name == hub.shards[1] and not others:
            others.append(stream(hub, "out.pt"))

    others, hub.on_download = [], start_another
    assert stream(hub, "out.pt").returncode == 0
    assert others[0].returncode == 2 and "Another program is writing" in others[0].stderr
    assert_as_unstreamed(hub, "out.pt")
