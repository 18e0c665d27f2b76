"""A published model in llama.cpp."""

import pytest
from support.frameworks import run_script
from support.llama_server import GREEDY, llama_cpp

import converter

pytestmark = pytest.mark.hub


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_published_model_writes_the_same_text_in_llama_cpp(tmp_path, dtype):
    name, text = "HuggingFaceTB/SmolLM2-135M-Instruct", "In 1869, the ferry across the Thames"
    wanted = run_script("torch", "greedy_tokens.py", name, text)
    assert converter.convert(f"hf://{name}", tmp_path / "m.gguf", dtype=dtype).warnings == []
    with llama_cpp(tmp_path / "m.gguf") as post:
        assert post("/completion", prompt=text, n_predict=24, **GREEDY)["tokens"] == wanted
