"""Small models that come in two spellings, of which no name, shape or order shows the mapping."""

from functools import partial

import torch
from torch import nn
from torch.nn import functional


def rotated(x, in_pairs):
    """Rotary positions, over a head's two halves or over its neighbouring pairs."""
    half = x.shape[-1] // 2
    angles = torch.arange(x.shape[-2])[:, None] * 0.5 ** torch.arange(half)
    a, b = (x[..., 0::2], x[..., 1::2]) if in_pairs else (x[..., :half], x[..., half:])
    return torch.cat([a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()], -1)


class Block(nn.Module):
    """Query, key and value are `apart`, `swapped` in their names, `stacked`, or `interleaved`.

    With `partly`, only query and key are stacked.
    """

    def __init__(self, width, heads, groups, qkv, in_pairs, epsilon, activation):
        super().__init__()
        self.num_heads, self.groups, self.size = heads, groups, width // heads
        self.how, self.in_pairs, self.activation = qkv, in_pairs, activation
        self.rows = [width, groups * self.size, groups * self.size]
        self.first, self.second = nn.LayerNorm(width, epsilon), nn.LayerNorm(width, epsilon)
        if qkv in ("apart", "swapped"):
            self.query, self.key, self.value = (nn.Linear(width, rows) for rows in self.rows)
            self.gate, self.up = nn.Linear(width, 2 * width), nn.Linear(width, 2 * width)
        elif qkv == "partly":
            self.qk, self.value = nn.Linear(width, sum(self.rows[:2])), nn.Linear(width, width)
            self.up_gate = nn.Linear(width, 4 * width)
        else:
            self.qkv, self.up_gate = nn.Linear(width, sum(self.rows)), nn.Linear(width, 4 * width)
        self.out, self.down = nn.Linear(width, width), nn.Linear(2 * width, width)

    def projected(self, x):
        if self.how == "apart":
            return self.query(x), self.key(x), self.value(x)
        if self.how == "swapped":
            return self.query(x), *reversed([self.key(x), self.value(x)])
        if self.how == "partly":
            return *self.qk(x).split(self.rows[:2], -1), self.value(x)
        if self.how == "stacked":
            return self.qkv(x).split(self.rows, -1)
        by_group = self.qkv(x).unflatten(-1, (self.groups, -1))
        return [
            own.flatten(-2) for own in by_group.split([n // self.groups for n in self.rows], -1)
        ]

    def gated(self, x):
        if self.how == "apart":
            return self.activation(self.gate(x)) * self.up(x)
        up, gate = (
            (self.gate(x), self.up(x)) if self.how == "swapped" else self.up_gate(x).chunk(2, -1)
        )
        return self.activation(gate) * up

    def forward(self, x):
        q, k, v = (
            own.unflatten(-1, (-1, self.size)).transpose(1, 2)
            for own in self.projected(self.first(x))
        )
        q, k = rotated(q, self.in_pairs), rotated(k, self.in_pairs)
        k, v = (own.repeat_interleave(self.num_heads // self.groups, 1) for own in (k, v))
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(-2))
        return x + self.down(self.gated(self.second(x)))


class Decoder(nn.Module):
    def __init__(
        self, qkv="apart", groups=4, in_pairs=False, tied=False, shared=False, depth=3, width=32,
        heads=4, epsilon=1e-5, activation=functional.silu, vocabulary=101,
    ):  # fmt: skip
        super().__init__()
        self.depth, self.tokens = depth, nn.Embedding(vocabulary, width)
        self.blocks = nn.ModuleList(
            Block(width, heads, groups, qkv, in_pairs, epsilon, activation)
            for _ in range(1 if shared else depth)
        )
        self.head = nn.Linear(width, vocabulary, bias=False)
        if tied:
            self.head.weight = self.tokens.weight

    def forward(self, ids):
        x = self.tokens(ids)
        for at in range(self.depth):
            x = self.blocks[at % len(self.blocks)](x)
        return self.head(x)


apart = Decoder
swapped = partial(Decoder, "swapped")
stacked = partial(Decoder, "stacked")
interleaved = partial(Decoder, "interleaved")
partly_stacked = partial(Decoder, "partly")
grouped = partial(Decoder, groups=2)
grouped_stacked = partial(Decoder, "stacked", 2)
grouped_interleaved = partial(Decoder, "interleaved", 2)
rotary_pairs = partial(Decoder, groups=2, in_pairs=True)
tied = partial(Decoder, tied=True)
shared = partial(Decoder, shared=True)
other_epsilon = partial(Decoder, epsilon=1e-3)
unseen_epsilon = partial(Decoder, epsilon=1.002e-5)
near_epsilon = partial(Decoder, epsilon=2e-5)
other_activation = partial(Decoder, activation=functional.gelu)
larger = partial(Decoder, depth=5, width=48, heads=6, groups=6)
larger_interleaved = partial(larger, "interleaved")
more_tokens = partial(Decoder, vocabulary=120)


class Loose(nn.Module):
    """A class token, a position table, a relative bias and layer scales."""

    def __init__(self):
        super().__init__()
        self.token = nn.Parameter(torch.zeros(1, 1, 17))
        self.positions = nn.Parameter(torch.zeros(1, 17, 17))
        self.relative = nn.Parameter(torch.zeros(17, 17))
        self.scale_1, self.scale_2 = nn.Parameter(torch.ones(17)), nn.Parameter(torch.ones(17))
        self.patches = nn.Conv2d(3, 17, 8, 8)
        self.mix, self.last = nn.Linear(17, 17), nn.Linear(17, 17)

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(len(x), -1, -1), x], 1) + self.positions
        x = x + self.scale_1 * self.mix(
            (x @ x.transpose(1, 2) / 17 + self.relative).softmax(-1) @ x
        )
        return x + self.scale_2 * self.last(x.tanh())


loose = Loose


class Functional(nn.Module):
    """It calls no layer. Two of its square matrices lie the other way round."""

    def __init__(self):
        super().__init__()
        self.c, self.a = nn.Parameter(torch.zeros(8, 8)), nn.Parameter(torch.zeros(8, 8))
        self.d, self.e = nn.Parameter(torch.zeros(8)), nn.Parameter(torch.zeros(8))
        self.uncalled = nn.Linear(8, 8)
        self.middle = nn.Linear(8, 8)

    def forward(self, x):
        x = self.middle((x @ self.a + self.e).tanh()).tanh()
        x = functional.linear(x, self.uncalled.weight, self.uncalled.bias).tanh()
        return x @ self.c + self.d


by_functions = Functional


def by_layers():
    return nn.Sequential(*(own for _ in range(4) for own in (nn.Linear(8, 8), nn.Tanh())))[:-1]


class Recurrent(nn.Module):
    def __init__(self, kind, both_ways):
        super().__init__()
        self.tokens = nn.Embedding(101, 8)
        self.rnn = kind(8, 8, 2, batch_first=True, bidirectional=both_ways)
        self.head = nn.Linear(8 + 8 * both_ways, 8)

    def forward(self, ids):
        return self.head(self.rnn(self.tokens(ids))[0])


lstm = partial(Recurrent, nn.LSTM, True)
gru = partial(Recurrent, nn.GRU, False)


def flattened():
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, 2, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(4), nn.Flatten(),
        nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 5),
    )  # fmt: skip


def normed(norm=nn.BatchNorm2d, bias=False, padding=1):
    layers = [nn.Conv2d(3, 6, 3, bias=bias), norm(6), nn.ReLU()]
    layers += [nn.Conv2d(6, 6, 3, padding=padding, bias=bias), norm(6), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(6, 5))


folded = partial(normed, nn.Identity, True)
other_padding = partial(normed, padding=0)


class Auxiliary(nn.Module):
    """One head runs in training only."""

    def __init__(self, classes=3):
        super().__init__()
        self.aside, self.body, self.head = nn.Linear(8, 4), nn.Linear(8, 8), nn.Linear(8, classes)

    def forward(self, x):
        x = self.body(x).tanh()
        return (self.head(x), self.aside(x)) if self.training else self.head(x)


auxiliary = Auxiliary
new_head = partial(Auxiliary, 7)


class Experts(nn.Module):
    """Each token goes to one expert. The experts may be listed backwards."""

    def __init__(self, backwards=False):
        super().__init__()
        self.tokens, self.router = nn.Embedding(101, 16), nn.Linear(16, 12, bias=False)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 16)) for _ in range(12)
        )
        self.backwards, self.head = backwards, nn.Linear(16, 5)

    def forward(self, ids):
        x = self.tokens(ids)
        share, chosen = self.router(x).softmax(-1).max(-1)
        mixed = torch.zeros_like(x)
        for number in chosen.unique().tolist():
            expert = self.experts[-1 - number if self.backwards else number]
            mixed[chosen == number] = expert(x[chosen == number])
        return self.head(x + share[..., None] * mixed)


experts = Experts
experts_backwards = partial(Experts, True)


class GatedExperts(nn.Module):
    """Each token goes to one of 12 experts, and with `idle` never to the last."""

    def __init__(self, stacked, idle=False):
        super().__init__()
        self.router, self.stacked, self.idle = nn.Linear(16, 12, bias=False), stacked, idle
        if stacked:
            self.up_gate = nn.Parameter(torch.zeros(12, 16, 2 * 8))
            self.down = nn.Parameter(torch.zeros(12, 16, 8))
        else:
            sizes = {"a": (8, 16), "b": (16, 8), "c": (16, 8)}
            self.experts = nn.ModuleList(
                nn.ModuleDict({name: nn.Linear(*own, bias=False) for name, own in sizes.items()})
                for _ in range(12)
            )

    def expert(self, number, x):
        if self.stacked:
            up, gate = (x @ self.up_gate[number]).chunk(2, -1)
            return (gate.tanh() * up) @ self.down[number].T
        layers = self.experts[number]
        return layers.a(layers.b(x).tanh() * layers.c(x))

    def forward(self, x):
        chosen = self.router(x)[..., : 12 - self.idle].argmax(-1)
        mixed = torch.zeros_like(x)
        for number in chosen.unique().tolist():
            mixed[chosen == number] = self.expert(number, x[chosen == number])
        return x + mixed


def mixture(*how):
    blocks = (own for _ in range(2) for own in (GatedExperts(*how), nn.LayerNorm(16)))
    return nn.Sequential(nn.Embedding(101, 16), nn.LayerNorm(16), *blocks)


stacked_experts, listed_experts = partial(mixture, True), partial(mixture, False)
stacked_with_idle, listed_with_idle = partial(mixture, True, True), partial(mixture, False, True)


def bag():
    return nn.Sequential(nn.Embedding(101, 8), nn.Linear(8, 8))


class Standardised(nn.Module):
    """It keeps its inputs' statistics, as Keras's Normalization layer does."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(8))
        self.register_buffer("variance", torch.ones(8))
        self.head = nn.Linear(8, 8)

    def forward(self, x):
        return self.head((x - self.mean) / self.variance.sqrt())


standardised = Standardised


class Chain(nn.Module):
    """Its token may be read long before it is added."""

    def __init__(self, reads_early=False, has_bias=True, scale=1.0):
        super().__init__()
        self.reads_early, self.scale = reads_early, scale
        self.token = nn.Parameter(torch.zeros(1, 8))
        self.layers = nn.ModuleList(nn.Linear(8, 8, has_bias or at != 2) for at in range(60))

    def forward(self, x):
        early = self.token * 1 if self.reads_early else None
        for layer in self.layers[:-1]:
            x = x + 0.2 * layer(x).tanh()
        return self.scale * self.layers[-1](x + (self.token if early is None else early))


chain, chain_reading_early = Chain, partial(Chain, reads_early=True)
chain_without_a_bias, chain_scaled = partial(Chain, has_bias=False), partial(Chain, scale=0.5)


class Waves(nn.Module):
    """Its frequencies are a formula's, unless a file has others."""

    def __init__(self):
        super().__init__()
        self.register_buffer("inv_freq", 0.5 ** torch.arange(8.0))
        self.first, self.last = nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, x):
        return self.last((self.first(x) * self.inv_freq).sin())


waves = Waves


class Pooled(nn.Module):
    """It may compute a pooler of two layers, and then discard that."""

    def __init__(self, has_pooler):
        super().__init__()
        self.body, self.head = nn.Linear(8, 8), nn.Linear(8, 8)
        self.pooler = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 3)) if has_pooler else None

    def forward(self, x):
        x = self.body(x).tanh()
        if self.pooler:
            self.pooler(x[:1])
        return self.head(x)


plain, with_idle_pooler = partial(Pooled, False), partial(Pooled, True)
