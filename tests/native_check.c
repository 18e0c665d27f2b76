/* The hot loops against plain ones, at odd sizes and starts. Each buffer is exactly as large as it
   must be, so that AddressSanitizer sees any step outside. It prints the code path that it ran. */
#include <stdio.h>
#include <stdlib.h>

#include "../converter/tensors/native/loops.h"

#define REQUIRE(condition) \
    if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)

static void check_copy(int rank, const idx *shape, idx size, int is_aligned) {
    int order[4] = {0, 1, 2, 3};
    for (int i = rank - 1; i > 0; i--) {
        int other = is_aligned ? 0 : rand() % (i + 1), held = order[i];
        order[i] = order[other], order[other] = held;
    }
    Axis axes[6], given[6];
    idx bytes = size, step = size, skews[2] = {is_aligned ? 0 : rand() % 9, rand() % 9};
    for (int i = rank - 1; i >= 0; i--) {
        axes[i].count = shape[i], axes[i].to = bytes, bytes *= shape[i];
        axes[order[i]].from = step, step *= shape[order[i]];
    }
    char *to = is_aligned ? aligned_alloc(64, bytes) : malloc(bytes + skews[0]);
    char *from = malloc(bytes + skews[1]);
    for (idx at = 0; at < bytes; at++) from[skews[1] + at] = (at * 2654435761u) >> 13;
    memcpy(given, axes, rank * sizeof(Axis));
    copy_strided(to + skews[0], from + skews[1], given, rank, size);
    for (idx at = 0; at < bytes / size; at++) {
        idx rest = at, offset = 0;
        for (int i = rank - 1; i >= 0; i--) offset += rest % shape[i] * axes[i].from, rest /= shape[i];
        REQUIRE(!memcmp(to + skews[0] + at * size, from + skews[1] + offset, size));
    }
    free(to), free(from);
}

static void check_float16(void) {
    Float half = float_named("float16"), single = float_named("float32"), brain = float_named("bfloat16");
    for (idx count = 1; half.size && count < 2500; count += 1 + count / 9) {
        char *wide = malloc(4 * count + 1), *narrow = malloc(2 * count + 1), *other = malloc(2 * count);
        int overflows = 0;
        for (idx i = 0; i < count; i++) {
            float value = (rand() - RAND_MAX / 2) / (float)(1u << (14 + rand() % 18)) * 1.01f;
            memcpy(wide + 1 + 4 * i, &value, 4);
            overflows |= value >= 65520 || value <= -65520;
        }
        REQUIRE(cast_floats(narrow + 1, half, wide + 1, single, count) == overflows);
        for (idx i = 0; i < count; i++) {
            float value;
            memcpy(&value, wide + 1 + 4 * i, 4);
            _Float16 wanted = value;
            REQUIRE(!memcmp(narrow + 1 + 2 * i, &wanted, 2));
        }
        REQUIRE(!cast_floats(wide + 1, single, narrow + 1, half, count));
        REQUIRE(!cast_floats(other, brain, narrow + 1, half, count));
        for (idx i = 0; i < count; i++) {
            _Float16 value;
            memcpy(&value, narrow + 1 + 2 * i, 2);
            float wanted = value;
            char rounded[2];
            to_bfloat16(rounded, (char *)&wanted, 1);
            REQUIRE(!memcmp(wide + 1 + 4 * i, &wanted, 4) && !memcmp(other + 2 * i, rounded, 2));
        }
        free(wide), free(narrow), free(other);
    }
}

static void check_decode(int bits, int levels, idx rows, idx columns, idx width, int has_groups, Float target) {
    idx row_bytes = (columns * bits + 7) / 8, row_scales = (columns + width - 1) / width;
    uint8_t *codes = malloc(rows * row_bytes);
    int32_t *groups = malloc(4 * columns);
    char *out = malloc(target.size * rows * columns), wanted[4];
    float *table = malloc(4 * levels), *scales = malloc(4 * rows * row_scales), *zeros = malloc(4 * rows * row_scales);
    int counts = rand() % 2, largest = rand() % 2 ? 60 : 99, overflows = 0;
    for (idx i = 0; i < rows * row_bytes; i++) codes[i] = rand();
    for (idx i = 0; i < columns; i++) groups[i] = has_groups ? rand() % row_scales : i / width;
    for (int i = 0; i < levels; i++) table[i] = counts ? i - 7 : rand() % 999;
    for (idx i = 0; i < rows * row_scales; i++) scales[i] = rand() % largest, zeros[i] = rand() % 9;
    Coded coded = {codes, table, scales, zeros, has_groups ? groups : NULL, rows, columns, row_bytes, row_scales, width, bits, rand() % 2, levels};
    int overflowed = decode(out, target, &coded);
    for (idx row = 0; row < rows; row++)
        for (idx i = 0; i < columns; i++) {
            int byte = codes[row * row_bytes + i * bits / 8], group = row * row_scales + groups[i];
            int code = bits == 8 ? byte % levels : i % 2 == coded.high_first ? byte & 15 : byte >> 4;
            float value = (table[code] - zeros[group]) * scales[group];
            overflows |= store_floats(wanted, target, &value, 1);
            REQUIRE(!memcmp(out + (row * columns + i) * target.size, wanted, target.size));
        }
    REQUIRE(overflowed == overflows);
    free(codes), free(groups), free(table), free(out), free(scales), free(zeros);
}

/* The tests in Python hold the portable loops to the `gguf` package. */
static void check_blocks(BlockType type, idx blocks) {
    idx count = blocks * type.width;
    uint8_t *stored = malloc(blocks * type.size);
    float *out = malloc(4 * count), *plain = malloc(4 * count);
    for (idx i = 0; i < blocks * type.size; i++) stored[i] = rand();
    REQUIRE(!decode_blocks((char *)out, float_named("float32"), stored, type, count));
    decode_blocks_loop((char *)plain, float_named("float32"), stored, type, count, scale_run);
    for (idx i = 0; i < count; i++) REQUIRE(out[i] == plain[i] || (out[i] != out[i] && plain[i] != plain[i]));
    free(stored), free(out), free(plain);
}

int main(void) {
    for (int simd = 0; simd < 2; simd++) {
        puts(select_loops(simd));
        for (int trial = 0; trial < 1500; trial++) {
            int rank = rand() % 5;
            idx shape[4];
            for (int i = 0; i < rank; i++) shape[i] = 1 + rand() % (rank < 3 ? 200 : rank == 3 ? 40 : 12);
            check_copy(rank, shape, 1 << rand() % 5, 0);
        }
        for (idx size = 1; size <= 8; size *= 2) /* large and aligned, so that it bypasses the cache */
            check_copy(2, (idx[]){1100, 2048 / size}, size, 1);
        check_float16();
        for (int trial = 0; trial < 900; trial++) {
            Float target = float_named((const char *[]){"float32", "bfloat16", "float16"}[rand() % 3]);
            idx columns = 1 + rand() % (rand() % 3 ? 3000 : 9), width = 1 + rand() % (rand() % 5 ? 200 : 3);
            if (target.size)
                check_decode(trial % 3 ? 8 : 4, trial % 3 == 2 ? 256 : FEW, 1 + rand() % 3, columns, width, rand() % 2, target);
        }
        for (int trial = 0; trial < 120; trial++) check_blocks(block_types[trial % 12], 1 + rand() % 70);
    }
    return 0;
}
