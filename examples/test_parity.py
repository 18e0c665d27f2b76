"""A parity check to copy into your own tests. First: weightferry envs install torch paddle"""

from pathlib import Path

from weightferry import assert_parity, convert

HERE = Path(__file__).parent


def test_the_paddle_port_computes_what_the_torch_model_does(tmp_path):
    convert(HERE / "shapes.pt", tmp_path / "shapes.pdparams")
    assert_parity(
        HERE / "shapes.pt",
        tmp_path / "shapes.pdparams",
        level="forward",  # so that a missing framework fails the test
        source_model=f"{HERE}/shapes_model.py:in_torch",
        target_model=f"{HERE}/shapes_model.py:in_paddle",
    )


def test_the_paddle_port_computes_what_torch_recorded(tmp_path):
    """This one needs no torch, since `weightferry record` has stored its run."""
    convert(HERE / "shapes.pt", tmp_path / "shapes.pdparams")
    assert_parity(
        tmp_path / "shapes.pdparams",
        reference=HERE / "shapes.wfref",
        level="forward",
        target_model=f"{HERE}/shapes_model.py:in_paddle",
    )
