# OneFlow stores every layer as torch does.
version: 1
extends: torch
family: torch
kinds: {}
