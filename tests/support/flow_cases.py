"""Our own pairs of models, one for each thing that a port by data flow must handle."""

from support.library_pairs import Pair

MODELS = "flow_in_{library}.py:{model}"


def each_way(one, other, inputs):
    return [Pair(one, other, inputs), Pair(other, one, inputs)]


SAME = [
    Pair("torch_apart", "torch_swapped", "tokens"),
    *each_way("torch_apart", "torch_stacked", "tokens"),
    *each_way("torch_apart", "torch_interleaved", "tokens"),
    *each_way("torch_stacked", "torch_interleaved", "tokens"),
    *each_way("torch_apart", "torch_partly_stacked", "tokens"),
    *each_way("torch_grouped", "torch_grouped_stacked", "tokens"),
    *each_way("torch_grouped", "torch_grouped_interleaved", "tokens"),
    *each_way("torch_grouped", "torch_rotary_pairs", "tokens"),
    *each_way("torch_grouped_stacked", "torch_rotary_pairs", "tokens"),
    Pair("torch_tied", "torch_swapped", "tokens"),
    Pair("torch_tied", "torch_tied", "tokens"),
    Pair("torch_shared", "torch_swapped", "tokens"),
    Pair("torch_shared", "torch_shared", "tokens"),
    *each_way("torch_loose", "paddle_loose", "image 32"),
    *each_way("torch_by_layers", "torch_by_functions", "floats 2 8"),
    *each_way("torch_lstm", "paddle_lstm", "tokens"),
    *each_way("torch_lstm", "keras_lstm", "tokens"),
    *each_way("torch_gru", "keras_gru", "tokens"),
    *each_way("torch_flattened", "keras_flattened", "image 32"),
    *each_way("torch_normed", "keras_folded", "image 32"),
    Pair("torch_normed", "torch_folded", "image 32"),
    *each_way("torch_standardised", "keras_standardised", "floats 2 8"),
    *each_way("torch_chain", "torch_chain_reading_early", "floats 2 8"),
    Pair("torch_waves", "torch_waves", "floats 2 8"),
    *each_way("torch_plain", "torch_with_idle_pooler", "floats 2 8"),
    Pair("torch_auxiliary", "paddle_auxiliary", "floats 2 8"),
    Pair("torch_experts", "torch_experts_backwards", "tokens"),
    *each_way("torch_stacked_experts", "torch_listed_experts", "tokens"),
    *each_way("torch_stacked_with_idle", "torch_listed_with_idle", "tokens"),
]
DIFFERENT = [
    Pair(
        "torch_apart", "torch_other_epsilon", "tokens", r"at blocks.0.first: .* 1e-05 against 0.001"
    ),
    Pair("torch_apart", "torch_other_activation", "tokens", r"at blocks.0.down: .*`silu`.* GELU"),
    Pair("torch_normed", "torch_other_padding", "image 32", r"at 3: .* another padding"),
    Pair("torch_bag", "paddle_bag_with_padding", "tokens", r"at 0 for the token 0: `padding_idx`"),
    Pair("torch_chain", "torch_chain_without_a_bias", "floats 2 8", "layers.2.bias, for which"),
    Pair("torch_chain", "torch_chain_scaled", "floats 2 8", "the output: .* a scale of 0.5 "),
    Pair("torch_apart", "torch_tied", "tokens", r"ties"),
    Pair("torch_apart", "torch_shared", "tokens", r"blocks.1"),
]
PAIRS = SAME + DIFFERENT
