import os
import pickle
import sys

import oneflow as flow
from expected import finish, note
from oneflow import nn

os.chdir(sys.argv[1])
model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(4, 500))
optimizer = flow.optim.Adam(model.parameters())
scheduler = flow.optim.lr_scheduler.StepLR(optimizer, 2)
model(flow.randn(2, 3, 3, 3)).sum().backward()
optimizer.step()
state = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
whole = {"net": model.state_dict(), "adam": optimizer.state_dict(), "lr": scheduler.state_dict()}
flow.save(whole, "named-like-a-file.pth")
note("named-like-a-file.pth", state)
with open("single-file", "wb") as file:  # what OneFlow 1.0's save() does
    pickle.dump({"protocol_version": 1, "__oneflow__": None, "data": whole}, file)
note("single-file", state)
brain = flow.randn(3, 4).to(flow.bfloat16)
flow.save({"w": brain}, "brain")
note(
    "brain",
    {"w": (brain.to(flow.float32).numpy().view("u4") >> 16).astype("u2")},
    dtypes={"w": "bfloat16"},
)


class Graph(nn.Graph):
    def __init__(self):
        super().__init__()
        self.m = model.eval()

    def build(self, x):
        return self.m(x)


graph = Graph()
graph(flow.randn(1, 3, 3, 3))
flow.save(graph, "graph")
note("graph", {f"m.{name}": array for name, array in state.items()})
finish()
