/* GGUF's usual types of block into floats: scale * code - offset, in float32 and rounded once. */

#define RUN 16 /* so many values share a scale and an offset, in every type */

typedef enum { Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, IQ4_NL, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, IQ4_XS } BlockKind;
typedef struct { const char *name; BlockKind kind; idx width, size; } BlockType; /* values, and bytes */

static const BlockType block_types[] = {
    {"Q4_0", Q4_0, 32, 18},   {"Q4_1", Q4_1, 32, 20},   {"Q5_0", Q5_0, 32, 22},
    {"Q5_1", Q5_1, 32, 24},   {"Q8_0", Q8_0, 32, 34},   {"IQ4_NL", IQ4_NL, 32, 18},
    {"Q2_K", Q2_K, 256, 84},  {"Q3_K", Q3_K, 256, 110}, {"Q4_K", Q4_K, 256, 144},
    {"Q5_K", Q5_K, 256, 176}, {"Q6_K", Q6_K, 256, 210}, {"IQ4_XS", IQ4_XS, 256, 136},
};

/* NULL for a type that has no loop. */
static const BlockType *block_type_named(const char *name) {
    for (size_t i = 0; i < sizeof block_types / sizeof *block_types; i++)
        if (!strcmp(name, block_types[i].name)) return block_types + i;
    return NULL;
}

typedef struct { float scale, offset; } Run;

INLINE float float16_at(const uint8_t *from) {
    uint32_t size = from[0] | (from[1] & 127) << 8, bits = (size << 13) + (size < 0x7C00 ? 112u << 23 : 224u << 23);
    float value;
    memcpy(&value, &bits, 4);
    if (size < 0x400) value = size / 16777216.0f;
    return from[1] & 128 ? -value : value;
}

/* Two runs, which is all of a small block. */
INLINE void set_runs(Run *runs, float scale, float offset) { runs[0] = runs[1] = (Run){scale, offset}; }

/* Fields of `bits` bits. The lowest fields of all `bytes` bytes come first, then the next ones. */
INLINE void spread(int8_t *restrict to, const uint8_t *restrict from, int bytes, int bits) {
    for (int field = 0; field < 8 / bits; field++)
        AS_VECTORS for (int i = 0; i < bytes; i++) to[field * bytes + i] = from[i] >> field * bits & ((1 << bits) - 1);
}

/* Adds fields that lie as for `spread`, shifted above the codes' own bits, and subtracts `middle`. */
INLINE void add_high(int8_t *restrict codes, const uint8_t *restrict from, int bytes, int bits, int shift, int middle) {
    int8_t high[256];
    spread(high, from, bytes, bits);
    for (int i = 0; i < bytes * 8 / bits; i++) codes[i] += (high[i] << shift) - middle;
}

INLINE void lower(int8_t *codes, int middle) {
    AS_VECTORS for (int i = 0; i < 32; i++) codes[i] -= middle;
}

/* A small block's fifth bits lie in the order of its codes. */
INLINE void add_fifth_bits(int8_t *restrict codes, const uint8_t *restrict from, int middle) {
    for (int byte = 0; byte < 4; byte++) {
        uint64_t eight, apart = from[byte] * 0x0101010101010101u & 0x8040201008040201u;
        memcpy(&eight, codes + 8 * byte, 8);
        eight |= (apart + 0x7F7F7F7F7F7F7F7Fu) >> 3 & 0x1010101010101010u;
        memcpy(codes + 8 * byte, &eight, 8);
    }
    lower(codes, middle);
}

INLINE void to_levels(int8_t *codes, int count) {
    static const int8_t levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
    for (int i = 0; i < count; i++) codes[i] = levels[codes[i]];
}

/* The start of Q4_K and Q5_K: two factors, then eight scales and eight offsets of six bits each. */
INLINE void six_bit_runs(Run *runs, const uint8_t *block) {
    float scale = float16_at(block), offset = float16_at(block + 2);
    for (int i = 0; i < 4; i++) {
        int of_scale = block[4 + i], of_offset = block[8 + i], of_both = block[12 + i];
        set_runs(runs + 2 * i, scale * (of_scale & 63), offset * (of_offset & 63));
        set_runs(runs + 8 + 2 * i, scale * ((of_both & 15) | of_scale >> 6 << 4), offset * (of_both >> 4 | of_offset >> 6 << 4));
    }
}

INLINE void unpack_block(BlockKind kind, const uint8_t *restrict block, int8_t *restrict codes, Run *restrict runs) {
    int8_t scales[16];
    switch (kind) {
    case Q4_0:
        set_runs(runs, float16_at(block), 0);
        spread(codes, block + 2, 16, 4);
        lower(codes, 8);
        break;
    case Q4_1:
        set_runs(runs, float16_at(block), -float16_at(block + 2));
        spread(codes, block + 4, 16, 4);
        break;
    case Q5_0:
        set_runs(runs, float16_at(block), 0);
        spread(codes, block + 6, 16, 4);
        add_fifth_bits(codes, block + 2, 16);
        break;
    case Q5_1:
        set_runs(runs, float16_at(block), -float16_at(block + 2));
        spread(codes, block + 8, 16, 4);
        add_fifth_bits(codes, block + 4, 0);
        break;
    case Q8_0:
        set_runs(runs, float16_at(block), 0);
        memcpy(codes, block + 2, 32);
        break;
    case IQ4_NL:
        set_runs(runs, float16_at(block), 0);
        spread(codes, block + 2, 16, 4);
        to_levels(codes, 32);
        break;
    case Q2_K:
        for (int i = 0; i < 16; i++)
            runs[i] = (Run){float16_at(block + 80) * (block[i] & 15), float16_at(block + 82) * (block[i] >> 4)};
        for (int half = 0; half < 2; half++) spread(codes + 128 * half, block + 16 + 32 * half, 32, 2);
        break;
    case Q3_K:
        spread(scales, block + 96, 8, 4);
        add_high(scales, block + 104, 4, 2, 4, 32);
        for (int i = 0; i < 16; i++) runs[i] = (Run){float16_at(block + 108) * scales[i], 0};
        for (int half = 0; half < 2; half++) spread(codes + 128 * half, block + 32 + 32 * half, 32, 2);
        add_high(codes, block, 32, 1, 2, 4);
        break;
    case Q4_K:
        six_bit_runs(runs, block);
        for (int part = 0; part < 4; part++) spread(codes + 64 * part, block + 16 + 32 * part, 32, 4);
        break;
    case Q5_K:
        six_bit_runs(runs, block);
        for (int part = 0; part < 4; part++) spread(codes + 64 * part, block + 48 + 32 * part, 32, 4);
        add_high(codes, block + 16, 32, 1, 4, 0);
        break;
    case Q6_K:
        for (int i = 0; i < 16; i++) runs[i] = (Run){float16_at(block + 208) * (int8_t)block[192 + i], 0};
        for (int half = 0; half < 2; half++) {
            spread(codes + 128 * half, block + 64 * half, 64, 4);
            add_high(codes + 128 * half, block + 128 + 32 * half, 32, 2, 4, 32);
        }
        break;
    case IQ4_XS:
        for (int i = 0; i < 8; i++) {
            int low = block[4 + i / 2] >> i % 2 * 4 & 15, high = block[2 + i / 4] >> i % 4 * 2 & 3;
            set_runs(runs + 2 * i, float16_at(block) * ((low | high << 4) - 32), 0);
            spread(codes + 32 * i, block + 8 + 16 * i, 16, 4);
        }
        to_levels(codes, 256);
        break;
    }
}

typedef void (*ScaleRun)(float *values, const int8_t *codes, Run run);

INLINE void scale_run(float *restrict values, const int8_t *restrict codes, Run run) {
    AS_VECTORS for (int i = 0; i < RUN; i++) values[i] = run.scale * codes[i] - run.offset;
}

INLINE int decode_blocks_loop(char *to, Float target, const uint8_t *blocks, BlockType type, idx count, ScaleRun scale) {
    int8_t codes[PIECE];
    Run runs[PIECE / RUN];
    float values[PIECE];
    int overflow = 0;
    for (idx first = 0; first < count; first += PIECE) {
        idx length = MIN(PIECE, count - first);
        for (idx at = 0; at < length; at += type.width, blocks += type.size)
            unpack_block(type.kind, blocks, codes + at, runs + at / RUN);
        for (idx at = 0; at < length; at += RUN) scale(values + at, codes + at, runs[at / RUN]);
        overflow |= store_floats(to + first * target.size, target, values, length);
    }
    return overflow;
}

#ifdef X86
AVX2 static inline void scale_run_avx2(float *values, const int8_t *codes, Run run) {
    for (int i = 0; i < RUN; i += 8) {
        __m256 wide = _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)(codes + i))));
        _mm256_storeu_ps(values + i, _mm256_sub_ps(_mm256_mul_ps(_mm256_set1_ps(run.scale), wide), _mm256_set1_ps(run.offset)));
    }
}

AVX2 static int decode_blocks_avx2(char *to, Float target, const uint8_t *blocks, BlockType type, idx count) {
    return decode_blocks_loop(to, target, blocks, type, count, scale_run_avx2);
}
#endif

/* `count` values, which fill whole blocks. Returns whether a finite one became infinite. */
static int decode_blocks(char *to, Float target, const uint8_t *blocks, BlockType type, idx count) {
#ifdef X86
    if (use_simd) return decode_blocks_avx2(to, target, blocks, type, count);
#endif
    return decode_blocks_loop(to, target, blocks, type, count, scale_run);
}
