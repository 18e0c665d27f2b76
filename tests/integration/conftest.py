import shutil

import pytest
from support.frameworks import run_script


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    run_script("torch", "make_torch_models.py", folder)
    run_script("torch", "make_family_models.py", folder)
    run_script("oneflow", "make_oneflow_models.py", folder)
    yield folder
    shutil.rmtree(folder)
