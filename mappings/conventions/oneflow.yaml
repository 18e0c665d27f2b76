# OneFlow stores every layer as torch does.
version: 1
title: OneFlow
extends: torch
family: torch
kinds: {}
