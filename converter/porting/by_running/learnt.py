"""The result of running two models, and its translation into a port."""

from collections.abc import Mapping
from typing import NamedTuple

from ...checkpoint.views import folding
from ...common.lazy import np
from ...common.records import frozen
from ...common.remarks import Code, Remark
from ...common.text import first_few, plural
from ...planning.links.link import Link, Port
from ...planning.plan import Equality, LayerPair, Pairing, Parity, Plan
from ...planning.source_view import SourceView
from ...tensors.dtypes import FLOAT32
from ...tensors.operations import Fill, KeepBuffer
from ...tensors.tensor import Tensor
from ...tensors.values import Value
from .normed import Normed, stored_links


class Learnt(NamedTuple):
    """All that running two models showed. Links name the target's tensors as its file does."""

    source_convention: str
    links: tuple[Link, ...]
    unproved: Mapping[str, str] = frozen({})  # the target's tensors that no run used, and why
    unused: Mapping[str, str] = frozen({})  # the source's tensors that have no place, and why
    copies: Mapping[str, str] = frozen({})  # those of them that equal another, with its name
    layers: tuple[LayerPair, ...] = ()
    outputs: tuple[tuple[int, int], ...] = ()  # which of the source's is which of the target's
    remarks: tuple[Remark, ...] = ()
    folded_axes: Mapping[str, int] = frozen({})  # of the source's normed weights

    def source_values(self, stored: Mapping[str, Value]) -> dict[str, Value]:
        """Return the source's values, with the plain weights that its norms make beside them."""
        plain = folding.as_computed(stored, self.folded_axes) if self.folded_axes else {}
        return {**stored, **plain}


def in_stored_names(learnt: Learnt, source: Normed, target: Normed) -> Learnt:
    """Return what was learnt of plain weights in terms of the parts that the files hold."""
    links = [part for link in learnt.links for part in stored_links(link, source, target)]
    unproved = {p: why for n, why in learnt.unproved.items() for p in target.stored_names([n])}
    unused = {p: why for n, why in learnt.unused.items() for p in source.stored_names([n])}
    layers = [p._replace(tensors=tuple(target.stored_names(p.tensors))) for p in learnt.layers]
    remarks = list(learnt.remarks)
    if made := [link.to for link in links if link.norm_part == "right"]:
        text = (
            f"{first_few(made, 3)} of the target's spectral norm are chosen to leave the source's "
            "weights as they are. Training will scale those to a largest singular value of 1."
        )
        remarks.append(Remark(Code.TARGET_MODEL, text, made))
    return learnt._replace(
        links=tuple(links),
        unproved=frozen(unproved),
        unused=frozen(unused),
        layers=tuple(layers),
        remarks=tuple(remarks),
        folded_axes=frozen(source.axes),
    )


def port_of(learnt: Learnt, values: Mapping[str, Value], view: SourceView) -> Port:
    """Return the learnt links under the template's readable names. `values` are the source's."""
    template = view.template
    assert template is not None
    between = f"{learnt.source_convention} to {template.convention.name}"
    description = f"learnt from the models' data flow, {between}"
    kept = learnt.source_values(view.without_dropped(values))
    port = Port("flow", description, None, kept, dropped={**learnt.unused})
    readable = template.readable_names
    for link in learnt.links:
        if link.fill is not None and link.to in learnt.unproved:  # any values would do there
            link = Link.of(link.to, Value.made(Fill(FLOAT32, link.shape, link.fill)))
        elif link.fill is None and not link.sources:
            link = Link.of(link.to, Value.read(KeepBuffer(link.to), template.tensors[link.to]))
        port.links.append(link._replace(to=readable[link.to]))
    for copy, original in learnt.copies.items():
        port.equalities.append(Equality(values[original], values[copy]))
    for pair in learnt.layers:
        port.layers.append(pair._replace(tensors=tuple(readable[name] for name in pair.tensors)))
    port.parity = Parity(learnt.source_convention, values, outputs=learnt.outputs)
    proved = len(learnt.links) - len(learnt.unproved)
    port.pairing = Pairing(frozen({"running": proved}), unproved=frozen(learnt.unproved))
    port.remarks = [*learnt.remarks, *_about_unproved(learnt.unproved)]
    return port


def _about_unproved(unproved: Mapping[str, str]) -> list[Remark]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in unproved.items():
        by_reason.setdefault(reason, []).append(name)
    return [
        Remark(
            Code.UNPROVED,
            f"Not proved: {plural(len(names), 'tensor')} ({first_few(names, 4)}): {reason}.",
            names,
        )
        for reason, names in by_reason.items()
    ]


def content_of(tensor: Tensor) -> float | str | None:
    """Return a buffer's constant value, or "range", if a mapping file can state it."""
    values = tensor.numpy().astype("f8")
    if values.size and values.min() == values.max():
        return float(values.flat[0])
    return "range" if values.size and (values == np.arange(values.shape[-1])).all() else None


def without_fresh_save(plan: Plan) -> Plan:
    """Return a plan that makes its plain buffers itself, so that it can be saved and used again."""
    outputs = dict(plan.outputs)
    for name, value in outputs.items():
        if (
            isinstance(value.operation, KeepBuffer)
            and (fill := content_of(value.tensor)) is not None
        ):
            outputs[name] = Value.made(Fill(value.tensor.dtype, value.tensor.shape, fill))
    return plan._replace(outputs=outputs)
