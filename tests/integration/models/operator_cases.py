"""Small computations that between them use every entry of every table, over their arguments.

Each group is one model, whose result has an entry for each case. A case takes a batch of pictures
`x`, of sequences `s` and of tokens `i`, whose sizes the proof then changes.
"""

import math
from functools import partial

import torch
from torch import nn
from torch.nn import functional as F


def written(x, index, values):
    x = x.clone()
    x[index] = values
    return x


def changed_through_a_view(x):
    x = x * 2
    row, turned = x[:, 1], x.transpose(1, 2)
    row += 1
    turned[:, :2] *= 3
    x.permute(0, 2, 3, 1).view(-1, *x.shape[2:], 2, 2)[..., 1].neg_()
    return x + row[:, None]


def kernel(x, *shape):
    """Weights that depend on the input, so that they are not folded."""
    count = torch.Size(shape).numel()
    return (torch.arange(count) * 1.7 + x[0, 0, 0, 0]).sin().reshape(shape)


def attend(s, **options):
    heads = s.unflatten(-1, (2, 3)).transpose(1, 2)
    keys = heads[:, :1] if options.get("enable_gqa") else heads.flip(2)
    return F.scaled_dot_product_attention(heads, keys, keys * 2, **options)


def resized(mode, **options):
    return lambda x, s, i: F.interpolate(x, mode=mode, **options)


def pooled(function, *arguments, **options):
    return lambda x, s, i: function(x, *arguments, **options)


class NormAndMore(nn.BatchNorm2d):
    def forward(self, x):
        return F.dropout2d(super().forward(x), 0.2, self.training).relu()


class LinearAndMore(nn.Linear):
    def forward(self, s):
        return super().forward(s).cos()


class Attention(nn.Module):
    def forward(self, s):
        return attend(s, dropout_p=0.1 if self.training else 0.0)


class Joining(nn.Module):
    def forward(self, parts):
        return torch.cat(parts, 1)


class DropPath(nn.Module):
    drop_prob = 0.3

    def forward(self, x):
        return F.dropout(x[:, :1, :1, :1] * 0 + 1, self.drop_prob, self.training) * x


# fmt: off
FUNCTIONS = {
"sizes": [
    lambda x, s, i: x * (x.shape[2] + x.shape[3]) - (x.shape[2] - x.shape[0]) * x.shape[3],
    lambda x, s, i: x * (x.shape[2] // 3) + x.shape[3] % 4 + x.shape[2] / x.shape[3] + (-x.shape[2]),
    lambda x, s, i: s * s.shape[1] ** -0.5 + torch.sym_max(s.shape[1], 9) + torch.sym_min(s.shape[1], 9),
    lambda x, s, i: s + torch.sym_int(s.shape[1] * 0.7) + (s.shape[1] / 4).__floor__() + (s.shape[1] / 4).__ceil__(),
    lambda x, s, i: s + round(s.shape[1] / 3) + torch.sym_sqrt(s.shape[1]),
    lambda x, s, i: s + (s.shape[1] / 4 + 0.5) + (0.25 - s.shape[1] / 3) + s.shape[1] ** 2,
    lambda x, s, i: s * i.max().item(),
    lambda x, s, i: s.new_zeros(s.shape[:2]) + s.new_ones(s.shape[1]) + torch.full(i.shape, -2.5),
    lambda x, s, i: torch.full(i.shape, True) & (torch.arange(i.shape[1]) > 2),
    lambda x, s, i: torch.arange(2, 3 * i.shape[1], 3) + torch.arange(i.shape[1] - 1, -1, -1.0, dtype=torch.long)[0],
    lambda x, s, i: s * torch.linspace(-1, 2, 6),
    lambda x, s, i: s * torch.tensor([1.5, 2, -3, 4, 0, 6]) + torch.arange(36.0).cos().view(6, 6)[i[0, 0] % 6],
    lambda x, s, i: s[:, 0] @ torch.ones(6, 6).tril() + torch.zeros_like(s)[:, 0],
],
"shapes": [
    lambda x, s, i: x[:, 1:3, ::2, -3:] + x[:, -1, None, ::2, 1:4],
    lambda x, s, i: x[..., 1::3].unsqueeze(-2).unsqueeze(0) * 1.5,
    lambda x, s, i: x.unsqueeze(-1).squeeze(-1).squeeze(1) + x[:, :1, None].squeeze((1, 2))[:, None],
    lambda x, s, i: x.permute(0, -1, 1, 2).transpose(-1, 1).flatten(-2).reshape(-1, 2),
    lambda x, s, i: s[:, :1].expand(-1, 3, -1).repeat(2, 1, 2, 1) + i[:1, :1].expand(2, 1, 1, 6),
    lambda x, s, i: torch.cat([s, i[..., None]], -1) + torch.stack([i, i * 2], -2).sum(1)[..., None],
    lambda x, s, i: x.flip(-1, 1) + x.roll((2, -3), (2, -1)) + s.roll(4)[0, 0, 0],
    lambda x, s, i: sum(s.unbind(-1)) + sum(s.chunk(3, -1))[..., 0] + s.chunk(4, 2)[2][..., 1],
    lambda x, s, i: s.split([1, 3, 2], -1)[1] + s.split(4, 2)[0][..., 1:] + s.narrow(-1, 2, 3),
    lambda x, s, i: x.tril(1) + x.triu(-2) + (x > 0).tril() + x.long().triu(1),
    lambda x, s, i: s.unfold(2, 3, 2) + s.repeat_interleave(2, -1)[..., None, :3],
    lambda x, s, i: F.pixel_shuffle(x, 2) + F.pixel_unshuffle(F.pixel_shuffle(x, 2), 2).mean(),
    lambda x, s, i: x[:, :1].expand(-1, 2, -1, -1) + x[:, 1:3, : x.shape[2] // 2].sum(),
    lambda x, s, i: x.movedim(1, -1).mT + s[0].t().sum() + s[0].T.sum() + x.swapaxes(1, 2).contiguous(),
],
"indexes": [
    lambda x, s, i: s[0, 0][i % 6] + s[torch.arange(s.shape[0]), (i > 4).long().argmax(1) * 0][:, :1],
    lambda x, s, i: x[:, i[0] % 4][:, :1] + x[:, :, i[0, :1] % 5, i[0, :1] % 3][..., None],
    lambda x, s, i: s[:, :, [4, -1, 0]] + s.index_select(-1, i[0, :1] % 6),
    lambda x, s, i: kernel(x, 10, 2).t()[:, i],
    lambda x, s, i: s.gather(-1, i[..., None] % 6) + s.gather(1, i[:1, :, None] * 0),
    lambda x, s, i: s.scatter(-1, i[..., None] % 6, s[..., :1] * 2) + s.scatter(2, i[..., None] % 5, 7.0),
    lambda x, s, i: s.scatter_add(-1, torch.stack([i % 6, i % 2], -1), s[..., :2]),
    lambda x, s, i: F.one_hot(i, 10).sum((0, 1))[:2] + x[:, i[0, :1] % 4, :, i[0, :1] % 3].sum(),
    lambda x, s, i: written(x, (slice(None), slice(4, 9, 3)), 5.0) + written(x, (slice(None), 1), 2.0) + written(x, (..., slice(1, None, 2)), x[..., :1]),
    lambda x, s, i: written(s, i > 4, 3.0) + written(s, (..., [1, 4]), s[..., :2]),
    lambda x, s, i: changed_through_a_view(x),
    lambda x, s, i: F.embedding(i, kernel(x, 10, 3)) + F.embedding(i, kernel(x, 10, 3), padding_idx=2),
    lambda x, s, i: s.masked_fill(i[..., None] > 4, -1e4) + s.masked_fill(s > 0, s[0, 0, 0]) + i.masked_fill(i > 3, 2)[..., None],
    lambda x, s, i: torch.where(s > 0, s, 0.5) + torch.where(i > 3, 1, i)[..., None] + torch.where(s[:1] > 0, 1.0, -2.0),
],
"masks": [  # their shapes depend on values
    lambda x, s, i: (i > 2).nonzero().sum(0) + s[i > 2].sum(),
],
"arithmetic": [
    lambda x, s, i: (1 - s) * i[..., None] / 3 + 2 / (s.square() + 1) - (-s) + torch.add(s, s, alpha=2) + torch.sub(s, s.cos(), alpha=3),
    lambda x, s, i: (i - 5) // 3 + (i - 5) // -2 + (i - 5) // (i % 3 + 1) + torch.div(i - 5, 3, rounding_mode="trunc"),
    lambda x, s, i: (i - 5) % 3 + (i - 5) % -4 + torch.fmod(i - 5, 3) + torch.div(i - 5, 2, rounding_mode="floor"),
    lambda x, s, i: i / 4 + i * 0.5 + (i - 4.5) // 2 + (i - 4.25) % 1.5 + i / (i + 1) + (i + 0.5).round(),
    lambda x, s, i: s**2 + s**3 + s.abs() ** 0.5 + 2**s + (i**2)[..., None] + (s.abs() + 1) ** s,
    lambda x, s, i: s.exp() + s.expm1() + s.sin() + s.tanh() + s.erf() + s.atan() + (s.tanh() / 2).asin() + (s.tanh() / 2).acos() * 2 + s.tanh().tan() + s.atan2(s.cos()),
    lambda x, s, i: (i + 1).log() + (i + 1.0).log2() + i.log1p() + i.sqrt() + (i + 1).rsqrt() + (i + 1.0).reciprocal(),
    lambda x, s, i: s.floor() + s.ceil() * 2 + s.sign() * 4 + s.trunc() + s.long() + (i - 5).abs()[..., None],
    lambda x, s, i: (i == 2) * 1 + (i != 3) * 2 + (i < 4.5) * 4 + (i <= 5) * 8 + (i > i.flip(1)) * 16 + (i >= s[..., 0]) * 32,
    lambda x, s, i: torch.stack([(i > 2) & (i < 7), (i < 2) | (i > 7), (i > 2) ^ (i > 5), ~(i > 4), (i > 1) * (i < 5), i.bool()]),
    lambda x, s, i: s.clamp(-0.5, 0.3) + s.clamp(min=0) + s.clamp_max(0.1) + i.clamp(2, 6)[..., None] + s.clamp(s.flip(2)),
    lambda x, s, i: torch.max(s, s.flip(2)) + torch.minimum(s, i[..., None]) + s.log().nan_to_num(2.0) + s.log().isnan() + (1 / i).isinf()[..., None],
    lambda x, s, i: torch.where(i > 4, -i, (i - 3).sign()) + torch.where(i > 4, (i - 6).abs(), i.cumsum(1)),
    lambda x, s, i: (((torch.arange(8, 600) + i[0, 0] * 0).float() / 8).log() / math.log(16) * 8).long(),
    lambda x, s, i: (((torch.arange(16, 600) + i[0, 0] * 0).float() / 16).log() / math.log(8) * 16).long(),
    lambda x, s, i: s.double().cos().float() + s.half().float() + i.int()[..., None] + s.detach() + torch.bucketize(s, torch.tensor([-1, 0.5])),
],
"roundings": [
    lambda x, s, i: ((torch.arange(2000) + i[0, 0] * 0) / 41).long() + ((torch.arange(2000.0) + i[0, 0] * 0) / 7).floor() + (i + 1).double().log().sum() * 0,
],
"reductions": [
    lambda x, s, i: x.sum((-1, 2)) + x.mean(-1, keepdim=True).sum((2, 3)) + x.sum() + x.mean() + (i > 2).sum(),
    lambda x, s, i: x.amax((-1, -2)) + x.amin(-1).amin(2) + x.max() + x.min() + i.max(),
    lambda x, s, i: s.max(-1)[0] + s.max(-1)[1] + s.min(2, keepdim=True)[1][..., 0] + s.argmax(-1) + s.argmin(-1, keepdim=True)[..., 0],
    lambda x, s, i: torch.stack([(s > 1).any(-1), (s > -1).all(2), (i > 8).any() & (i > 0)]),
    lambda x, s, i: s.prod(-1) + s.cumsum(-2)[..., 0] + (i > 3).cumsum(1) + s.cumprod(-1)[..., 3] + i.cumsum(-1),
    lambda x, s, i: s.var(-1) + s.std(2, unbiased=False) + sum(torch.var_mean(s, -1, correction=0)) + sum(torch.std_mean(s, -1)) + s.var(),
    lambda x, s, i: s.norm(dim=-1) + s.norm(1, -1) + torch.linalg.vector_norm(s, torch.inf, -1) + F.normalize(s, dim=-1)[..., 0] + s.logsumexp(-1),
    lambda x, s, i: sum(s.topk(2)) + sum(s.topk(2, -1, largest=False)) + sum(x.topk(2, 1))[:, :, 0, 0][:, None],
    lambda x, s, i: sum(s.sort(-1)) + s.argsort(-1, descending=True) + sum(s.sort(2, descending=True)),
    lambda x, s, i: s @ s.mT + torch.bmm(s, s.mT) + torch.baddbmm(s[..., :1], s, s.mT, beta=0.5, alpha=2) + (s @ s[0, 0])[..., None],
    lambda x, s, i: x @ x[0, :1].mT + torch.addmm(s[0, 0], s[:, 0], kernel(x, 6, 6)).sum() + torch.outer(s[0, 0], s[0, 0]).sum(),
    lambda x, s, i: torch.einsum("bchw, bcvw -> bhv", x, x) + torch.einsum("...hw,...vw->...hv", x, x)[:, 0] + torch.einsum("bchw->bh", x)[..., None],
],
"activations": [
    lambda x, s, i: F.relu(s) + F.relu6(s * 5) + F.silu(s) + s.sigmoid() + F.hardswish(s * 3) + F.hardsigmoid(s * 3),
    lambda x, s, i: F.mish(s) + F.selu(s) + F.elu(s, 0.7) + F.leaky_relu(s, 0.2) + F.hardtanh(s, -0.3, 0.8) + F.celu(s) + F.elu(s),
    lambda x, s, i: F.gelu(s * 2),
    lambda x, s, i: F.gelu(s * 2, approximate="tanh"),
    lambda x, s, i: F.softplus(s * 9) + F.softplus(s, 2, 1) + F.logsigmoid(s) + F.glu(s).sum(-1, keepdim=True),
    lambda x, s, i: x.softmax(1) + x.softmax(-1) + x.log_softmax(-2) + F.prelu(x, kernel(x, 4)),
    lambda x, s, i: F.linear(s, kernel(x, 3, 6)) + F.linear(s, kernel(x, 3, 6), kernel(x, 3)) + F.linear(s[0, 0], kernel(x, 3, 6)),
    lambda x, s, i: F.layer_norm(s, [6], kernel(x, 6), kernel(x, 6).cos(), 0.1) + F.layer_norm(s, [6]) + F.rms_norm(s, [6], kernel(x, 6), 0.2),
    lambda x, s, i: F.layer_norm(x, x.shape[-2:]) + F.group_norm(x, 2, kernel(x, 4), kernel(x, 4).cos(), 0.1) + F.instance_norm(x),
    lambda x, s, i: F.batch_norm(x, kernel(x.detach(), 4), kernel(x.detach(), 4).abs() + 0.5, kernel(x, 4).cos()) + F.batch_norm(x, None, None, training=True),
    lambda x, s, i: attend(s) + attend(s, is_causal=True) + attend(s, scale=0.3) + attend(s, enable_gqa=True),
    lambda x, s, i: attend(s, attn_mask=i[:, None, None] > 6) + attend(s, attn_mask=s[:, None, None, :, 0]),
    lambda x, s, i: attend(s, attn_mask=(i[:, None, :, None] > 4).float().log()),
],
"convolutions": [
    lambda x, s, i: F.conv2d(x, kernel(x, 6, 2, 3, 2), kernel(x, 6), (2, 1), (1, 2), (1, 2), 2),
    lambda x, s, i: F.conv2d(x, kernel(x, 4, 1, 4, 3), padding="same", dilation=(1, 2), groups=4),
    lambda x, s, i: F.conv2d(x[0], kernel(x, 3, 4, 2, 2), padding="valid", stride=3),
    lambda x, s, i: F.conv1d(s.mT, kernel(x, 4, 3, 3), kernel(x, 4), 2, 3, 2, 2),
    lambda x, s, i: F.conv3d(x[:, None], kernel(x, 2, 1, 2, 3, 3), None, (1, 2, 2), 1),
    lambda x, s, i: F.conv_transpose2d(x, kernel(x, 4, 3, 3, 2), kernel(x, 6), (2, 3), (1, 0), (1, 2), 2, (2, 1)),
    lambda x, s, i: F.conv_transpose1d(s.mT, kernel(x, 6, 2, 4), stride=2, padding=1),
    pooled(F.pad, (1, 2, 0, 3), value=1.5), pooled(F.pad, (-1, 2, 1, -2)), pooled(F.pad, (0, 0, 1, 0, 2, 1)),
    pooled(F.pad, (2, 1, 3, 0), "reflect"), pooled(F.pad, (2, 1, 0, 3), "replicate"), pooled(F.pad, (1, 2, 2, 1), "circular"),
    lambda x, s, i: F.pad(i, (1, 0), value=7)[:, 1:] + F.pad(s.mT, (2, 0), "replicate")[:, 0, 2:] + F.pad(i > 2, (0, 1), value=True)[:, 1:],
    pooled(F.unfold, (3, 2), padding=1, stride=2),
],
"pooling": [
    *(pooled(F.max_pool2d, size, stride, padding, ceil_mode=ceil) for size, stride, padding in [(3, 2, 1), (2, 2, 1), ((3, 2), (2, 3), 0)] for ceil in (False, True)),
    *(pooled(F.avg_pool2d, size, stride, padding, ceil, counts) for size, stride, padding in [(3, 2, 1), (2, 2, 1), ((3, 2), (2, 3), 0)] for ceil in (False, True) for counts in (False, True)),
    pooled(F.max_pool2d, 2), pooled(F.adaptive_avg_pool2d, 1), pooled(F.adaptive_avg_pool2d, (3, 5)), pooled(F.adaptive_max_pool2d, 1),
    lambda x, s, i: F.max_pool1d(s, 3, 2, 1) + F.avg_pool1d(s, 3, 2, 1, False, False) + F.adaptive_avg_pool1d(s, 3),
],
"resizing": [
    resized("nearest", scale_factor=2), resized("nearest", size=(7, 23)), resized("nearest", scale_factor=1.7), resized("nearest-exact", size=(5, 19)),
    *(resized(mode, size=(7, 20), align_corners=aligns) for mode in ("bilinear", "bicubic") for aligns in (False, True)),
    *(resized(mode, scale_factor=factor) for mode in ("bilinear", "bicubic") for factor in (2, 0.6)),
    *(resized(mode, size=(5, 20), antialias=True) for mode in ("bilinear", "bicubic")),
    lambda x, s, i: F.interpolate(s, 9, mode="linear") + F.interpolate(s, 9) + F.interpolate(s, 9, mode="nearest-exact"),
    lambda x, s, i: F.interpolate(x[:, None], (3, 5, 6), mode="trilinear") + F.interpolate(x[:, None], (3, 5, 6)),
    *(lambda x, s, i, edge=edge, aligns=aligns: F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), "bilinear", edge, aligns) for edge, aligns in [("zeros", False), ("border", True), ("reflection", False)]),
],
}

# A layer gets the pictures, or with a function what that makes of the three inputs.
def lines(x, s, i): return s.mT
def rows(x, s, i): return s
def tokens(x, s, i): return i
def volumes(x, s, i): return x.unflatten(1, (2, 2))

LAYERS = {
"plain_layers": [
    *(layer() for layer in (nn.ReLU, nn.ReLU6, nn.Sigmoid, nn.Tanh, nn.Mish, nn.GELU, nn.SiLU, nn.Hardswish, nn.Hardsigmoid, nn.Dropout, nn.Dropout2d)),
    nn.GELU("tanh"), nn.LeakyReLU(0.3), nn.ELU(0.5), nn.Softmax(1), nn.Flatten(-2), nn.PReLU(4), nn.PReLU(), nn.Upsample(scale_factor=2),
    nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(2), nn.MaxPool2d(3, 2, ceil_mode=True), nn.AvgPool2d(2), nn.AvgPool2d((3, 2), 1, (1, 0), count_include_pad=False),
    nn.AvgPool2d(3, 2, 1), nn.AdaptiveAvgPool2d(1), nn.AdaptiveAvgPool2d((3, 5)), nn.ZeroPad2d((1, 0, 2, 1)),
    DropPath(), (Attention(), rows), (Joining(), lambda x, s, i: [x, x.cos()]),
],
"convolution_layers": [
    nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), 2), nn.Conv2d(4, 4, 3, groups=4, bias=False), nn.Conv2d(4, 3, 4, padding="same"),
    nn.Conv2d(4, 3, 3, padding=1, padding_mode="reflect"), (nn.Conv1d(6, 4, 3, 2, 3, 2, 2), lines), (nn.Conv3d(2, 3, (2, 3, 3), 2, 1), volumes),
    nn.ConvTranspose2d(4, 3, 3, 2, 1), nn.ConvTranspose2d(4, 6, (3, 2), 2, (1, 0), 1, 2), (nn.ConvTranspose1d(6, 2, 4, 2, 1), lines),
    (nn.utils.parametrizations.weight_norm(nn.Conv1d(6, 6, 3, padding=1), dim=2), lines), nn.utils.weight_norm(nn.Conv2d(4, 3, 1)),
],
"norm_layers": [
    nn.BatchNorm2d(4, 0.1, 0.3), nn.BatchNorm2d(4, affine=False), (nn.BatchNorm1d(6), lines), (nn.BatchNorm1d(6), lambda x, s, i: s[:, 0]), (nn.BatchNorm3d(2), volumes),
    (nn.LayerNorm(6, 0.1), rows), (nn.LayerNorm(6, bias=False), rows), (nn.LayerNorm(6, elementwise_affine=False), rows), (nn.RMSNorm(6), rows),
    nn.GroupNorm(2, 4, 0.1), nn.GroupNorm(1, 4, affine=False), nn.InstanceNorm2d(4, affine=True), NormAndMore(4),
    (LinearAndMore(6, 6), rows), (LinearAndMore(6, 2, bias=False), rows), (nn.Linear(6, 6), rows), (nn.Linear(6, 3, bias=False), rows), (nn.Embedding(10, 10), tokens), (nn.Embedding(10, 3, padding_idx=2), tokens),
],
"sequence_layers": [
    (nn.LSTM(6, 5, 2, batch_first=True, bidirectional=True), rows), (nn.LSTM(6, 6), rows), (nn.GRU(6, 4, batch_first=True), rows),
    (nn.GRU(6, 3, 2, bidirectional=True), rows), (nn.RNN(6, 4, batch_first=True), rows), (nn.RNN(6, 4, nonlinearity="relu"), rows),
    (nn.TransformerEncoderLayer(6, 2, 10, batch_first=True), rows), (nn.TransformerEncoderLayer(6, 3, 6, activation="gelu", norm_first=True), rows),
],
}
# fmt: on


class Functions(nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases, self.gain = cases, nn.Parameter(torch.ones(1))

    def forward(self, x, s, i):
        x = x * self.gain
        return {f"case_{at}": case(x, s, i) for at, case in self.cases}


class Layers(nn.Module):
    def __init__(self, cases, chosen):
        super().__init__()
        self.feeds, self.gain = {}, nn.Parameter(torch.ones(1))
        for at, case in cases:
            layer, feed = case if isinstance(case, tuple) else (case, None)
            self.feeds.update({f"case_{at}": feed} if chosen in (None, at) else {})
            self.add_module(f"case_{at}", layer)

    def forward(self, x, s, i):
        x = x * self.gain
        return {
            name: getattr(self, name)(feed(x, s, i) if feed else x)
            for name, feed in self.feeds.items()
        }


def build(group, case=None):
    """With `case`, the model has that one alone, which is how to find the one that fails."""
    cases = list(enumerate({**FUNCTIONS, **LAYERS}[group]))
    if group in LAYERS:
        return Layers(cases, case)
    return Functions(cases if case is None else [cases[case]])


def build_inputs():
    generator = torch.Generator().manual_seed(0)
    normal = partial(torch.randn, generator=generator)
    return normal(2, 4, 11, 14), normal(2, 7, 6), torch.randint(10, (2, 7), generator=generator)
