import os
import sys

import paddle
from expected import finish, note
from paddle import nn

os.chdir(sys.argv[1])
model = nn.Sequential(nn.Conv2D(3, 4, 3), nn.BatchNorm2D(4), nn.Flatten(), nn.Linear(4, 500))
optimizer = paddle.optimizer.Adam(
    paddle.optimizer.lr.StepDecay(0.1, 2), parameters=model.parameters()
)
model(paddle.randn([2, 3, 3, 3])).sum().backward()
optimizer.step()
state = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
for protocol in (2, 3, 4):
    paddle.save(model.state_dict(), f"flat-{protocol}.pdparams", protocol)
    note(f"flat-{protocol}.pdparams", state)
    paddle.save(
        {"epoch": 1, "run": {"net": model.state_dict()}, "adam": optimizer.state_dict()},
        f"nested-{protocol}",
        protocol,
    )
    note(f"nested-{protocol}", state)
paddle.save(optimizer.state_dict(), "adam.pdopt")
note(
    "adam.pdopt",
    {
        name: value.numpy()
        for name, value in optimizer.state_dict().items()
        if name != "LR_Scheduler"
    },
)
brain = paddle.randn([300]).astype("bfloat16")
paddle.save({"epoch": 1, "model": {"fc.weight": brain}}, "brain")
note("brain", {"fc.weight": brain.numpy()}, dtypes={"fc.weight": "bfloat16"})
model.eval()
paddle.jit.save(model, "exported/model", [paddle.static.InputSpec([1, 3, 3, 3])])
note("exported", {tensor.name: tensor.numpy() for tensor in model.state_dict().values()})
finish()
