/* Quantised codes into floats: (table[code] - zero) * scale, computed in float32 and rounded once. */

#define PIECE 1024 /* values that pass through the cache together; it holds whole blocks of any type */
#define FEW 16

typedef struct {
    const uint8_t *codes;
    const float *table, *scales, *zeros; /* a row of scales, and perhaps of zeros, for each row */
    const int32_t *groups;               /* each column's group, where they are not in runs */
    idx rows, columns, row_bytes, row_scales, width;
    int bits, high_first, levels; /* the table has FEW values, as it must for four bits, or 256 */
} Coded;

/* Some columns of one row. */
typedef struct {
    const uint8_t *codes; /* a byte for each */
    const float *scales, *zeros;
    const int32_t *groups;
    idx first, count, width;
} Piece;

INLINE idx end_of_run(Piece piece, idx group) { return MIN(piece.count, (group + 1) * piece.width - piece.first); }

/* Codes of 256 values are looked up, and then scaled and rounded one by one. */

/* A table that `counts` up from its first value needs no loads. */
INLINE int decode_many(char *to, Float target, Piece piece, const float *restrict table, int counts) {
    float values[PIECE];
    if (counts)
        for (idx i = 0; i < piece.count; i++) values[i] = table[0] + piece.codes[i];
    else
        for (idx i = 0; i < piece.count; i++) values[i] = table[piece.codes[i]];
    if (piece.groups)
        for (idx i = 0; i < piece.count; i++)
            values[i] = (values[i] - (piece.zeros ? piece.zeros[piece.groups[i]] : 0)) * piece.scales[piece.groups[i]];
    else
        for (idx at = 0, group = piece.first / piece.width; at < piece.count; group++) {
            float scale = piece.scales[group], zero = piece.zeros ? piece.zeros[group] : 0;
            for (idx end = end_of_run(piece, group); at < end; at++) values[at] = (values[at] - zero) * scale;
        }
    return store_floats(to, target, values, piece.count);
}

/* With FEW values, a group has fewer of those than codes. So they are scaled and rounded first. */

typedef struct {
    float *exact;
    char *rounded;
    idx first; /* group */
    int overflow;
} Levels;

INLINE void make_levels(Levels *levels, Float target, Piece piece, const float *restrict table, idx first, idx count) {
    for (idx group = 0; group < count; group++) {
        float *restrict exact = levels->exact + FEW * group;
        float scale = piece.scales[first + group], zero = piece.zeros ? piece.zeros[first + group] : 0;
        AS_VECTORS for (int code = 0; code < FEW; code++) exact[code] = (table[code] - zero) * scale;
    }
    levels->first = first;
    levels->overflow = store_floats(levels->rounded, target, levels->exact, FEW * count);
}

/* Looks up as many values of two bytes as fill whole vectors, and returns how many those were. */
typedef idx (*Vectors)(char *to, const char *rounded, const uint8_t *codes, idx count);

INLINE void look_up_levels(char *restrict to, const idx size, Piece piece, Levels levels, Vectors vectors) {
    if (piece.groups) {
        uint32_t places[PIECE]; /* worked out first, since that can be done in vectors */
        for (idx i = 0; i < piece.count; i++) places[i] = FEW * (uint32_t)piece.groups[i] + piece.codes[i] % FEW;
        idx at = 0;
        for (; at + 4 <= piece.count; at += 4)
            for (idx i = at; i < at + 4; i++) memcpy(to + size * i, levels.rounded + size * places[i], size);
        for (; at < piece.count; at++) memcpy(to + size * at, levels.rounded + size * places[at], size);
        return;
    }
    for (idx at = 0, group = levels.first; at < piece.count; group++, levels.rounded += size * FEW) {
        idx end = end_of_run(piece, group);
        if (vectors) at += vectors(to + size * at, levels.rounded, piece.codes + at, end - at);
        for (; at < end; at++) memcpy(to + size * at, levels.rounded + size * (piece.codes[at] % FEW), size);
    }
}

/* A level that overflows counts only if some code has it. */
static int uses_an_overflow(Float target, Piece piece, Levels levels) {
    float values[PIECE], unused[PIECE];
    for (idx i = 0; i < piece.count; i++) {
        idx group = piece.groups ? piece.groups[i] : (piece.first + i) / piece.width;
        values[i] = levels.exact[FEW * (group - levels.first) + piece.codes[i] % FEW];
    }
    return store_floats((char *)unused, target, values, piece.count);
}

INLINE int decode_few(char *to, Float target, Piece piece, const Coded *coded, Levels *levels, Vectors vectors) {
    if (!piece.groups) {
        idx first = piece.first / piece.width, last = (piece.first + piece.count - 1) / piece.width;
        make_levels(levels, target, piece, coded->table, first, last - first + 1);
    } else if (!piece.first) {
        make_levels(levels, target, piece, coded->table, 0, coded->row_scales);
    }
    if (target.size == 2) look_up_levels(to, 2, piece, *levels, vectors);
    else look_up_levels(to, 4, piece, *levels, NULL);
    return levels->overflow && uses_an_overflow(target, piece, *levels);
}

/* An odd count writes one code more. */
INLINE void split_nibbles(uint8_t *restrict to, const uint8_t *restrict from, idx count, int high_first) {
    int earlier = high_first ? 4 : 0, later = 4 - earlier;
    for (idx i = 0; i < (count + 1) / 2; i++) to[2 * i] = from[i] >> earlier & 15, to[2 * i + 1] = from[i] >> later & 15;
}

INLINE int decode_loop(char *to, Float target, const Coded *coded, Levels *levels, Vectors vectors) {
    uint8_t split[PIECE];
    int overflow = 0, counts = coded->levels > FEW;
    for (int byte = 0; counts && byte < 256; byte++) {
        float counted = coded->table[0] + byte;
        counts = !memcmp(&counted, coded->table + byte, 4);
    }
    for (idx row = 0; row < coded->rows; row++)
        for (idx first = 0; first < coded->columns; first += PIECE) {
            Piece piece = {
                coded->codes + row * coded->row_bytes + first * coded->bits / 8,
                coded->scales + row * coded->row_scales,
                coded->zeros ? coded->zeros + row * coded->row_scales : NULL,
                coded->groups ? coded->groups + first : NULL,
                first, MIN(PIECE, coded->columns - first), coded->width,
            };
            if (coded->bits == 4) split_nibbles(split, piece.codes, piece.count, coded->high_first), piece.codes = split;
            overflow |= coded->levels == FEW ? decode_few(to, target, piece, coded, levels, vectors)
                                             : decode_many(to, target, piece, coded->table, counts);
            to += piece.count * target.size;
        }
    return overflow;
}

/* The low bytes of sixteen levels fit one register, and their high bytes another. */
#if defined(X86)
AVX2 static inline idx look_up_vectors(char *to, const char *rounded, const uint8_t *codes, idx count) {
    __m128i apart = _mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
    __m128i first = _mm_shuffle_epi8(_mm_loadu_si128((const void *)rounded), apart);
    __m128i second = _mm_shuffle_epi8(_mm_loadu_si128((const void *)(rounded + 16)), apart);
    __m128i lows = _mm_unpacklo_epi64(first, second), highs = _mm_unpackhi_epi64(first, second);
    for (idx at = 0; at + 16 <= count; at += 16) {
        __m128i code = _mm_and_si128(_mm_loadu_si128((const void *)(codes + at)), _mm_set1_epi8(FEW - 1));
        __m128i low = _mm_shuffle_epi8(lows, code), high = _mm_shuffle_epi8(highs, code);
        _mm_storeu_si128((void *)(to + 2 * at), _mm_unpacklo_epi8(low, high));
        _mm_storeu_si128((void *)(to + 2 * at + 16), _mm_unpackhi_epi8(low, high));
    }
    return count / 16 * 16;
}

AVX2 static int decode_vectors(char *to, Float target, const Coded *coded, Levels *levels) {
    return decode_loop(to, target, coded, levels, look_up_vectors);
}
#elif defined(NEON)
static inline idx look_up_vectors(char *to, const char *rounded, const uint8_t *codes, idx count) {
    uint8x16x2_t bytes = vld2q_u8((const uint8_t *)rounded);
    for (idx at = 0; at + 16 <= count; at += 16) {
        uint8x16_t code = vandq_u8(vld1q_u8(codes + at), vdupq_n_u8(FEW - 1));
        uint8x16x2_t found = {{vqtbl1q_u8(bytes.val[0], code), vqtbl1q_u8(bytes.val[1], code)}};
        vst2q_u8((uint8_t *)to + 2 * at, found);
    }
    return count / 16 * 16;
}

static int decode_vectors(char *to, Float target, const Coded *coded, Levels *levels) {
    return decode_loop(to, target, coded, levels, look_up_vectors);
}
#endif

static int decode_here(char *to, Float target, const Coded *coded, Levels *levels) {
#if defined(X86) || defined(NEON)
    if (use_simd) return decode_vectors(to, target, coded, levels);
#endif
    return decode_loop(to, target, coded, levels, NULL);
}

/* Returns whether a finite value became infinite, or -1 if there is no memory. */
static int decode(char *to, Float target, const Coded *coded) {
    idx count = FEW * (coded->groups ? coded->row_scales : PIECE / coded->width + 2);
    float *room = malloc(2 * count * sizeof(float));
    if (!room) return -1;
    Levels levels = {room, (char *)(room + count), 0, 0};
    int overflow = decode_here(to, target, coded, &levels);
    free(room);
    return overflow;
}
