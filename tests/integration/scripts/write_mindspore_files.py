import os
import sys

import mindspore as ms
from expected import finish, note
from mindspore import nn
from mindspore.train import serialization

os.chdir(sys.argv[1])
model = nn.SequentialCell(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dense(40, 50))
state = {parameter.name: parameter.asnumpy() for parameter in model.get_parameters()}
ms.save_checkpoint(model, "summed.ckpt", crc_check=True, append_dict={"note": "a string"})
note("summed.ckpt", state)
serialization.SLICE_SIZE = 1  # kB, so that the dense layer is saved in pieces
ms.save_checkpoint(model, "pieces.ckpt")
note("pieces.ckpt", state)
finish()
