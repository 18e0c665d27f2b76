"""`--with-optimizer`: training state, carried through the same plan as the weights."""

from .carrying import carry_training

__all__ = ["carry_training"]
