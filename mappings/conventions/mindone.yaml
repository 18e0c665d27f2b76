# mindone's `from_pretrained` reads transformers' own files, and renames their tensors as it loads.
version: 1
title: mindone
extends: torch
family: torch
framework: mindspore
kinds: {}
