# OneFlow stores every layer as torch does.
version: 1
imports: [oneflow, flowvision]
title: OneFlow
extends: torch
family: torch
kinds: {}
