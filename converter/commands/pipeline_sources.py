"""Opens the models of a diffusers pipeline, for `convert` and `verify` alike."""

from dataclasses import replace

from ..checkpoint.pipelines import Pipeline
from ..checkpoint.viewing import viewed
from ..checkpoint.views.merging import model as merging
from ..checkpoint.weights import Weights
from ..common.errors import SourceError, UsageError
from ..common.remarks import Code, Remark
from ..options import Options, as_flag
from .requests import views_request

# These name one model's files or code.
_OF_ONE_MODEL = ("like", "plan", "save_plan", "layout", "mask", "optimizer", "with_optimizer",
                 "source_model", "target_model", "reference")  # fmt: skip
_DENOISERS = ("unet", "transformer")
_FOR_A_DENOISER = (*_DENOISERS, "diffusion_model", "")  # what adapters call either


def options_for_components(pipeline: Pipeline, options: Options) -> Options:
    """A pipeline's classes look for their own names, so no layout is applied."""
    if not pipeline.models():
        raise SourceError(f"{pipeline.path}: none of the pipeline's components has weights.")
    if given := [name for name in _OF_ONE_MODEL if name in options.changes()]:
        raise UsageError(
            f"{as_flag(given[0])} is for one model, and {pipeline.path} is a pipeline.",
            f"Name one of its models, as with --select {pipeline.models()[0]}",
        )
    return replace(options, mapping="kinds") if options.mapping == "auto" else options


def opened_models(pipeline: Pipeline, options: Options) -> dict[str, Weights]:
    """Open each model, and merge into it the adapter's part for it."""
    sources = {name: pipeline.open_model(name, options.stream) for name in pipeline.models()}
    views, adapted = views_request(options), set[str]()
    if views.adapter:
        denoiser = next((name for name in _DENOISERS if name in sources), _DENOISERS[0])
        named = merging.components_of(views.adapter, next(iter(sources.values())).checkpoint)
        # kohya's files call any denoiser a UNet.
        adapted = {denoiser if name in _FOR_A_DENOISER else name for name in named}
        if missing := sorted(adapted - sources.keys()):
            raise SourceError(
                f"{views.adapter}: it also changes a '{missing[0]}', which {pipeline.path} lacks.",
                "Merge it into the pipeline that it was trained on.",
            )
    for name, source in sources.items():
        sources[name] = viewed(source, views if name in adapted else views._replace(adapter=None))
        _require_its_part(name, source.checkpoint.remarks, views.adapter or "")
    return sources


def _require_its_part(name: str, remarks: list[Remark], adapter: str) -> None:
    """Merging names the adapter's parts that a model did not take. Its own must not be one."""
    own = {name, *(_FOR_A_DENOISER if name in _DENOISERS else ())}
    for remark in [remark for remark in remarks if adapter and remark.code is Code.LEFT_OUT]:
        if own.intersection(remark.subjects):
            raise SourceError(
                f"{adapter}: its part for '{name}' does not fit that model.",
                "Merge it into the pipeline that it was trained on.",
            )
        remarks.remove(remark)
