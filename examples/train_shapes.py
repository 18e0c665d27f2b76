"""Trains shapes.pt on pictures that it draws itself. Needs torch; takes a few seconds."""

from pathlib import Path

import torch
from shapes_model import CLASSES, in_torch


def pictures(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    labels = torch.randint(len(CLASSES), (count,))
    centre, radius = 6 + 3 * torch.rand(2, count, 1, 1), 3 + 3 * torch.rand(count, 1, 1)
    y = (torch.arange(16)[:, None] - centre[0]).abs().expand(-1, 16, 16)
    x = (torch.arange(16) - centre[1]).abs().expand(-1, 16, 16)
    disc, square = x.hypot(y) < radius, x.maximum(y) < radius
    shapes = torch.stack(
        [disc, square, square & (x.minimum(y) < 1), disc & (x.hypot(y) > radius - 1.5)]
    )
    return shapes[labels, torch.arange(count), None] + 0.2 * torch.randn(count, 1, 16, 16), labels


torch.manual_seed(0)
model = in_torch()
optimizer = torch.optim.Adam(model.parameters(), 3e-3)
for _ in range(600):
    images, labels = pictures(64)
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()

images, labels = pictures(2000)
accuracy = (model.eval()(images).argmax(1) == labels).float().mean().item()
print(f"accuracy on fresh pictures: {accuracy:.1%}")
torch.save(
    {"model": model.state_dict(), "accuracy": accuracy}, Path(__file__).with_name("shapes.pt")
)
