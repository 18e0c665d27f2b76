"""Which device a model gets, and what is said when a card cannot be used. The cards are pretend."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from pretend.machine import MODELS
from support.builders import chain, command, converted
from support.frameworks import assert_forward_parity

import converter

pytestmark = pytest.mark.usefixtures("no_frameworks")

FLAGS = [f"--{name.replace('_', '-')}={model}" for name, model in MODELS.items()]
CAUSES = {
    "aborts": "no kernel image is available",
    "tf32": "as if TF32 were still on",
    "old driver": "driver on your system is too old",
    "small card": "ran out of the GPU's memory",
}


@pytest.fixture
def pair(tmp_path, machine):
    machine.has_cards(2)
    machine.has(torch="cuda", paddle="cuda")
    converted(tmp_path, chain())
    return tmp_path / "source.pt", tmp_path / "out.pdparams"


def devices(report):
    assert_forward_parity(report)
    return [report.levels["forward"][side]["device"] for side in ("source", "target")]


def test_the_models_take_turns_on_the_card_that_is_named(machine, pair):
    report = converter.verify(*pair, device="cuda:1", **MODELS)
    assert devices(report) == ["cuda:1", "cuda:1"] and not report.warnings
    assert report.levels["forward"]["target"]["card"] == "NVIDIA H100 80GB HBM3"
    turns = [[own, event, "1"] for own in ("torch", "paddle") for event in ("build", "free")]
    assert machine.events() == turns


def test_cards_are_counted_among_the_visible_ones(machine, pair, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert devices(converter.verify(*pair, device="cuda:0", **MODELS)) == ["cuda:0", "cuda:0"]
    assert {card for *_, card in machine.events()} == {"1"}
    with pytest.raises(converter.NotInstalledError, match="no such GPU, among 1 visible GPU"):
        converter.verify(*pair, device="cuda:1", **MODELS)


def test_cpu_leaves_the_cards_alone(machine, pair):
    report = converter.verify(*pair, device="cpu", **MODELS)
    assert devices(report) == ["cpu", "cpu"] and not report.warnings and not machine.events()


@pytest.mark.parametrize("build", CAUSES)
def test_auto_falls_back_and_says_why_and_cuda_exits_3(machine, pair, build):
    machine.has(paddle=build)
    with pytest.warns(UserWarning, match=f"(?s)paddle 0.1 ran on the CPU.*{CAUSES[build]}"):
        assert devices(converter.assert_parity(*pair, **MODELS)) == ["cuda:0", "cpu"]
    done = command("verify", *pair, *FLAGS, "--device=cuda")
    assert done.returncode == 3 and CAUSES[build] in done.stderr, done.stdout + done.stderr


def test_a_build_with_no_cuda_may_stand_beside_one_with(machine, pair):
    machine.has(torch="cpu")
    report = converter.verify(*pair, device="cuda", **MODELS)
    assert devices(report) == ["cpu", "cuda:0"] and "build has no CUDA" in report.warnings[0]


def test_cuda_fails_where_neither_build_has_it(machine, pair):
    machine.has(torch="cpu", paddle="cpu")
    with pytest.raises(converter.NotInstalledError, match=r"(?s)no CUDA GPU.*envs install"):
        converter.verify(*pair, device="cuda", **MODELS)


def test_a_card_that_is_too_full_is_not_tried(machine, pair):
    machine.has_cards(1, mebibytes=100)
    report = converter.verify(*pair, **MODELS)
    assert devices(report) == ["cpu", "cpu"] and "104.9 MB are free" in report.warnings[0]
    with pytest.raises(converter.NotInstalledError, match="--compute-dtype bfloat16"):
        converter.verify(*pair, device="cuda", **MODELS)
    assert not machine.events()


def test_running_out_of_the_hosts_memory_never_exits_0(machine, pair):
    machine.has(paddle="small host")
    with pytest.raises(converter.NotInstalledError, match="ran out of memory with the target"):
        converter.verify(*pair, device="cpu", **MODELS)


def test_the_memory_is_stated_once_and_before_any_model_is_built(machine, pair):
    machine.has(torch="aborts")
    done = command("verify", *pair, *FLAGS, "--device=cuda")
    assert done.stderr.startswith("Running a model in float32 takes about 1.0 GB of memory")
    assert done.stderr.count("takes about") == 1


def test_a_framework_that_lacks_the_dtype_computes_in_float32_and_says_so(pair):
    report = converter.verify(*pair, compute_dtype="bf16", **MODELS)
    forward = report.levels["forward"]
    assert forward["target"]["dtype"] == "float32" and forward["tolerance"]["rtol"] == 1e-5
    assert "cannot compute in bfloat16" in report.warnings[0]


@pytest.mark.parametrize(
    "flag", ["--device=cuda:x", "--device=gpu", "--compute-dtype=int8", "--sequence-length=-1"]
)
def test_a_mistyped_flag_exits_2(pair, flag):
    assert command("verify", *pair, flag).returncode == 2


def assert_one_at_a_time(events, cards):
    for card in cards:
        own = [event for _, event, where in events if where == card]
        assert own and own == ["build", "free"] * (len(own) // 2)


def test_checks_in_several_processes_share_out_the_cards(machine, pair):
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda _: command("verify", *pair, *FLAGS), range(4)))
    assert [own.returncode for own in done] == [0] * 4 and len(machine.events()) == 16
    assert_one_at_a_time(machine.events(), {card for *_, card in machine.events()})


def test_a_batch_spreads_its_checks_over_the_cards(machine, pair, tmp_path):
    for number in range(4):
        converter.save(chain(number), tmp_path / f"runs/{number}.pt")
    report = converter.batch(
        tmp_path / "runs",
        tmp_path / "out",
        "paddle",
        mapping="kinds",
        verify=True,
        jobs=4,
        **MODELS,
    )
    assert [item["verified"] for item in report["items"]] == ["forward"] * 4, str(report)
    assert_one_at_a_time(machine.events(), "01")


def test_envs_list_runs_a_kernel(machine, pair):
    machine.has(paddle="aborts")
    found = json.loads(command("envs", "list", "--json").stdout)["frameworks"]
    assert found["torch"]["cuda"] and not found["paddle"]["cuda"]
    assert CAUSES["aborts"] in found["paddle"]["cuda_problem"]
