"""Where a `.weights.h5` of a subclassed model holds a tensor that is named by its attributes.

Keras follows the attributes from the model to each layer, and reads the group `vars` there. Its
own layers read their variables by position. Those of a written model also read them by name.
"""

from collections.abc import Iterable

from ...common.errors import OutputError

CONVENTION = "keras_subclass"
# The variables of Keras's own layers, in the order in which those store them.
_POSITIONAL = (
    ("kernel",), ("kernel", "bias"), ("embeddings",), ("gamma",), ("gamma", "beta"),
    ("gamma", "beta", "moving_mean", "moving_variance"), ("kernel", "recurrent_kernel", "bias"),
)  # fmt: skip
# Keras's models have attributes of these names, and `vars` is the group of a layer's variables.
RESERVED = frozenset(
    """activity_regularizer add_loss add_metric add_variable add_weight autocast
    build built call compile compiled compiled_loss compiled_metrics compute_dtype
    compute_loss compute_mask compute_metrics dtype dtype_policy evaluate export
    fit history input input_dtype input_spec layers loss losses metrics
    metrics_variables name non_trainable_variables non_trainable_weights optimizer
    output path predict quantization_mode quantize save summary supports_masking
    trainable trainable_variables trainable_weights variable_dtype variables vars
    weights""".split()  # noqa: SIM905
)


def attribute_for(level: str) -> str:
    """Return the attribute under which a layer keeps what the source calls `level`."""
    return f"{level}_" if level in RESERVED else level


def paths_of(names: Iterable[str]) -> dict[str, str]:
    """Return the dataset of each tensor."""
    layers: dict[str, dict[str, str]] = {}
    for name in names:
        if "/" in name or "" in name.split("."):
            raise OutputError(f"Keras cannot follow {name!r} by attributes.", "Use --rename.")
        *levels, leaf = name.split(".")
        layers.setdefault("/".join([*map(attribute_for, levels), "vars"]), {})[leaf] = name
    paths = {}
    for group, leaves in layers.items():
        order = next((own for own in _POSITIONAL if {*own} == leaves.keys()), None)
        for leaf, name in leaves.items():
            paths[name] = f"{group}/{order.index(leaf) if order else leaf}"
    return paths
