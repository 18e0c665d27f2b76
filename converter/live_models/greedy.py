"""Has a language model continue a prompt with its likeliest tokens, through plain runs."""

from collections.abc import Sequence
from typing import Any

from ..common.lazy import Array, np
from ..common.records import Config
from .input_batches import Batch
from .live_model import Side
from .samples import Continuation, TokenChoice
from .sampling import with_tokens

_STEPS, _RIVALS, _LONGEST_PROMPT = 6, 5, 48
_DECODER = "decoder_input_ids"


def writes_text(side: Side) -> bool:
    """Whether a model's head predicts the next token."""
    return bool(side.variant and side.variant.head in ("causal_lm", "generation"))


def continuation(side: Side, row: Batch, token_ids: Config, folder: str) -> Continuation | None:
    """Return the answer to a batch of one row; None if the model is none that writes text.

    `token_ids` tell the tokens with which an answer starts and ends.
    """
    start: Any = token_ids.get("decoder_start_token_id")
    if "input_ids" not in row or not writes_text(side):
        return None
    positions = side.plan.known.settings().get("positions") if side.plan.known else None
    longest = min(_LONGEST_PROMPT, (positions or 99) - _STEPS - 2)
    ends, padding = np.ravel(token_ids.get("eos_token_id", [])), token_ids.get("pad_token_id")
    # Some libraries mask the padding token unasked.
    prompt = [token for token in row["input_ids"][0].tolist() if token != padding][
        : max(longest, 0)
    ]
    if not prompt or (_DECODER in row and start is None):
        return None
    tokens, choices = [start] if _DECODER in row else list(prompt), list[TokenChoice]()
    length = len(tokens) + _STEPS
    if _DECODER in row and (forced := token_ids.get("forced_bos_token_id")) is not None:
        choices.append(TokenChoice([forced], [1.0]))
        tokens.append(forced)
    while len(tokens) < length and not (choices and tokens[-1] in ends):
        # No token sees those after it, and a shape that stays the same is compiled only once.
        padded = tokens + tokens[-1:] * (length - len(tokens))
        batch = with_tokens(row, "input_ids", prompt if _DECODER in row else padded)
        if _DECODER in row:
            batch[_DECODER] = np.array([padded])
        logits = side.run(folder, batch, []).array("output 0")[0, len(tokens) - 1]
        choices.append(_choice(logits))
        tokens.append(choices[-1].tokens[0])
    return Continuation(prompt, choices)


def _choice(values: Array) -> TokenChoice:
    best = np.argsort(-values, kind="stable")[:_RIVALS]
    behind = (values[best[0]] - values[best]) / max(np.abs(values).max(), 1e-30)
    return TokenChoice(best.tolist(), np.nan_to_num(behind).tolist())


def first_other_token(wanted: Continuation, tokens: Sequence[int], tolerance: float) -> int | None:
    """Return the first step at which `tokens` leave the answer, unless rounding may explain it."""
    for step, (choice, token) in enumerate(zip(wanted.choices, tokens)):
        if token != choice.tokens[0]:
            behind = dict(zip(choice.tokens, choice.behind)).get(token, choice.behind[-1])
            return step if behind > tolerance else None  # past a near tie, the answers may part
    return None if tokens else 0
