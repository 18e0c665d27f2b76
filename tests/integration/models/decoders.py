"""A user's own decoder in torch and Paddle, and ports whose faults no short input shows."""

import numpy as np

VOCABULARY, WIDTH, EXPERTS, WINDOW, TRAINED = 40, 8, 64, 40, 64


def _decoder(nn, base, listed, tensor, window=WINDOW, stretch=4, scales=None):
    class Decoder(base):
        def __init__(self):
            super().__init__()
            self.embed_tokens, self.unused = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, 3)
            self.query, self.key = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
            self.mix, self.gate = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, EXPERTS)
            self.experts = listed([nn.Linear(WIDTH, WIDTH) for _ in range(EXPERTS)])
            self.head = nn.Linear(WIDTH, 5)

        def forward(self, ids):
            x, places = self.embed_tokens(ids), np.arange(ids.shape[1])
            slower = stretch if len(places) > TRAINED else 1
            turns = tensor(np.cos(places[:, None] / slower / np.arange(1, WIDTH + 1)).astype("f4"))
            back = places[:, None] - places
            hidden = tensor(np.where((back < 0) | (back >= window), -1e9, 0).astype("f4"))
            scores = (self.query(x) * turns) @ (self.key(x) * turns).mT / WIDTH + hidden
            x = self.mix(nn.functional.softmax(scores, -1) @ x) + x
            rows = x.reshape([-1, WIDTH])
            chosen, routed = np.asarray(self.gate(rows).argmax(-1)), rows * 0
            for number in map(int, np.unique(chosen)):
                own = tensor(np.flatnonzero(chosen == number))
                routed[own] = self.experts[number](rows[own]) * (scales or {}).get(number, 1)
            return self.head(routed.reshape(x.shape))

    return Decoder()


def in_torch():
    import torch

    return _decoder(torch.nn, torch.nn.Module, torch.nn.ModuleList, torch.tensor)


def in_paddle(window=WINDOW, stretch=4, halved=-1):
    import paddle

    parts = paddle.nn, paddle.nn.Layer, paddle.nn.LayerList, paddle.to_tensor
    return _decoder(*parts, window, stretch, {halved: 0.5})
