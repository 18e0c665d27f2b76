version: 1
extends: insightface
convention: oneflow
