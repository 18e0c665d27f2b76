/* Quantised codes into floats: (table[code] - zero) * scale, computed in float32 and rounded once. */

#define PIECE 1024 /* values that pass through the cache together; it holds whole blocks of any type */

typedef struct {
    const uint8_t *codes;
    const float *table, *scales, *zeros; /* a row of scales, and perhaps of zeros, for each row */
    const int32_t *groups;               /* each column's group, where they are not in runs */
    idx rows, columns, row_bytes, row_scales, width;
    int bits, high_first;
} Coded;

/* A table that `counts` up from its first value needs no loads. */
INLINE void look_up_bytes(float *restrict to, const uint8_t *restrict codes, const float *restrict table, int counts, idx count) {
    if (counts)
        for (idx i = 0; i < count; i++) to[i] = table[0] + codes[i];
    else
        for (idx i = 0; i < count; i++) to[i] = table[codes[i]];
}

/* `pairs` holds both values of each byte. An odd count writes one value more. */
INLINE void look_up_nibbles(float *restrict to, const uint8_t *restrict codes, const float *restrict pairs, idx count) {
    for (idx i = 0; i < (count + 1) / 2; i++) memcpy(to + 2 * i, pairs + 2 * codes[i], 8);
}

INLINE void scale_runs(float *restrict values, idx first, idx count, const float *scales, const float *zeros, idx width) {
    for (idx at = 0, group = first / width; at < count; group++) {
        idx end = MIN(count, (group + 1) * width - first);
        float scale = scales[group], zero = zeros ? zeros[group] : 0;
        for (; at < end; at++) values[at] = (values[at] - zero) * scale;
    }
}

INLINE void scale_by_group(float *restrict values, idx count, const float *restrict scales, const float *restrict zeros,
                           const int32_t *restrict groups) {
    if (zeros)
        for (idx i = 0; i < count; i++) values[i] = (values[i] - zeros[groups[i]]) * scales[groups[i]];
    else
        for (idx i = 0; i < count; i++) values[i] *= scales[groups[i]];
}

/* Looks up as much of a piece as fills whole vectors, and returns how much that was. */
typedef idx (*Vectors)(float *to, const uint8_t *codes, const Coded *coded, idx count);

INLINE int decode_loop(char *to, Float target, const Coded *coded, Vectors look_up) {
    float values[PIECE], pairs[512];
    int overflow = 0, counts = coded->bits == 8;
    for (int byte = 0; counts && byte < 256; byte++) {
        float counted = coded->table[0] + byte;
        counts = !memcmp(&counted, coded->table + byte, 4);
    }
    for (int byte = 0; coded->bits == 4 && byte < 256; byte++) {
        pairs[2 * byte + coded->high_first] = coded->table[byte & 15];
        pairs[2 * byte + !coded->high_first] = coded->table[byte >> 4];
    }
    for (idx row = 0; row < coded->rows; row++) {
        const uint8_t *codes = coded->codes + row * coded->row_bytes;
        const float *scales = coded->scales + row * coded->row_scales;
        const float *zeros = coded->zeros ? coded->zeros + row * coded->row_scales : NULL;
        for (idx first = 0; first < coded->columns; first += PIECE) {
            idx count = MIN(PIECE, coded->columns - first);
            const uint8_t *from = codes + first * coded->bits / 8;
            idx done = look_up ? look_up(values, from, coded, count) : 0;
            if (coded->bits == 4) look_up_nibbles(values + done, from + done / 2, pairs, count - done);
            else look_up_bytes(values + done, from + done, coded->table, counts, count - done);
            if (coded->groups) scale_by_group(values, count, scales, zeros, coded->groups + first);
            else scale_runs(values, first, count, scales, zeros, coded->width);
            overflow |= store_floats(to, target, values, count);
            to += count * target.size;
        }
    }
    return overflow;
}

#ifdef X86
/* Sixteen values fit two registers, so four bits need no loads. For eight, a gather is slower than loads. */
AVX2 static idx look_up_nibbles_avx2(float *to, const uint8_t *codes, const Coded *coded, idx count) {
    __m256 low = _mm256_loadu_ps(coded->table), high = _mm256_loadu_ps(coded->table + 8);
    __m256i shifts = coded->high_first ? _mm256_setr_epi32(4, 0, 12, 8, 20, 16, 28, 24)
                                       : _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
    for (idx i = 0; i < count / 8; i++) {
        int32_t word;
        memcpy(&word, codes + 4 * i, 4);
        __m256i code = _mm256_srlv_epi32(_mm256_set1_epi32(word), shifts);
        __m256 is_high = _mm256_castsi256_ps(_mm256_slli_epi32(code, 28));
        _mm256_storeu_ps(to + 8 * i, _mm256_blendv_ps(
            _mm256_permutevar8x32_ps(low, code), _mm256_permutevar8x32_ps(high, code), is_high));
    }
    return count / 8 * 8;
}

AVX2 static int decode_avx2(char *to, Float target, const Coded *coded) {
    return decode_loop(to, target, coded, coded->bits == 4 ? look_up_nibbles_avx2 : NULL);
}
#endif

/* Returns whether a finite value became infinite. */
static int decode(char *to, Float target, const Coded *coded) {
#ifdef X86
    if (use_simd) return decode_avx2(to, target, coded);
#endif
    return decode_loop(to, target, coded, NULL);
}
