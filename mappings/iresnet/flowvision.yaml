version: 1
extends: insightface
convention: oneflow
marker: prelu.weight
