"""What the parent and a runner tell each other. Both sides import this."""

from __future__ import annotations

from typing import Any, NamedTuple, TypedDict

Reply = dict[str, Any]
# How a model takes its arguments, as `forms.py` describes it. None is by name, or else in order.
Form = dict[str, Any] | None
OutputPath = tuple[str | int, ...]  # the keys and places that lead to an output in a model's result
ON_A_GPU = "WEIGHTFERRY_RUNNER_ON_A_GPU"  # is set for a runner that is to compute on a GPU
THREADS = "WEIGHTFERRY_RUNNER_THREADS"  # how many suit the cores that a runner may use
# In a process of its own, a runner may change a framework's global settings. In the user's, not.
IS_ALONE = __name__.startswith("weightferry_runners")
ROUTERS = ("gate", "router", "gating")  # names of the module beside experts that picks among them
PLACES = "places"  # in the metadata of a file of weights: for each, an ArrayPlace or None


class ArrayPlace(NamedTuple):
    """Where an array's row-major bytes lie."""

    file: str
    offset: int
    dtype: str
    shape: tuple[int, ...]


class ModelSpec(TypedDict, total=False):
    """How to build a model, and how strictly to load it. Only `model` must be there."""

    model: str  # `package.module:name` or `file.py:name`
    is_own: bool  # `model` is in a file of the user's, so a run must show how it takes inputs
    convention: str
    lines: list[str]  # these define `model` instead, with its weights
    arguments: dict[str, Any]
    optional_arguments: dict[str, Any]  # passed only if the model takes them
    shared_arguments: dict[str, Any]  # meant for either model, so **kwargs takes them too
    is_library: bool  # `model` is a library's class or function, which no mapping describes
    config_class: str
    config: dict[str, Any]
    config_attributes: dict[str, Any]  # set again, since some constructors ignore them
    attributes: dict[str, Any]  # set on the built model
    patch: list[str]  # lines of Python without which its library cannot be imported
    setup: str | None  # called first
    finish: list[str]  # lines of Python that adjust the built `model`
    loads_into: str | None  # the attribute that holds the weights
    converts_on_load: bool  # only the library's own loader can put the file's tensors in place
    call: dict[str, Any]  # further arguments of each call
    inputs_as_dict: bool
    transposed: list[str]  # globs of tensors that the library transposes as it loads
    may_lack: list[str]  # globs of variables that need no value
    may_lack_unused: bool  # and any others, if the outputs do not depend on them
    may_skip: list[str]  # globs of tensors that need no variable
    absent: list[str]  # optional modules that the file lacks; they are zeroed
    second_names: list[str]
    load_names: dict[str, str]  # the model's own name for a tensor
    stored_names: dict[str, str]  # a tensor's name in its file, where the plan has another
    exact_names: dict[str, str]  # what a runner has found to be a tensor's variable
