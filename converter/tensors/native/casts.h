/* Casts of floats, rounding to nearest even. Each returns whether a finite value became infinite. */

#define TOO_LARGE_FOR_BFLOAT16 0x7F7F8000

INLINE int to_bfloat16_loop(char *to, const char *from, idx count) {
    uint32_t overflow = 0;
    for (idx i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, from + 4 * i, 4);
        int32_t magnitude = bits & 0x7FFFFFFF;
        uint32_t nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
        uint16_t result = magnitude > 0x7F800000 ? 0x7FC0 : nearest_even;
        overflow |= (magnitude >= TOO_LARGE_FOR_BFLOAT16) & (magnitude < 0x7F800000);
        memcpy(to + 2 * i, &result, 2);
    }
    return overflow;
}

INLINE int from_bfloat16_loop(char *to, const char *from, idx count) {
    for (idx i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, from + 2 * i, 2);
        uint32_t bits = (uint32_t)half << 16;
        memcpy(to + 4 * i, &bits, 4);
    }
    return 0;
}

static int from_bfloat16(char *to, const char *from, idx count) {
    return from_bfloat16_loop(to, from, count);
}

static int to_bfloat16(char *to, const char *from, idx count) {
    return to_bfloat16_loop(to, from, count);
}

#ifdef X86
#define TOO_LARGE_FOR_FLOAT16 0x477FF000 /* 65520 */

/* A value that is not finite, or that overflows, is rare, and leaves the work to the plain loop. */
AVX2 static int to_bfloat16_avx2(char *to, const char *from, idx count) {
    __m256i largest = _mm256_setzero_si256(), one = _mm256_set1_epi32(1), nearly_half = _mm256_set1_epi32(0x7FFF);
    idx done = 0;
    for (; done + 16 <= count; done += 16) {
        __m256i rounded[2];
        for (int half = 0; half < 2; half++) {
            __m256i bits = _mm256_loadu_si256((const void *)(from + 4 * done + 32 * half));
            __m256i is_odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), one);
            rounded[half] = _mm256_srli_epi32(_mm256_add_epi32(_mm256_add_epi32(bits, nearly_half), is_odd), 16);
            largest = _mm256_max_epu32(largest, _mm256_add_epi32(bits, bits)); /* without the sign */
        }
        _mm256_storeu_si256((void *)(to + 2 * done),
                            _mm256_permute4x64_epi64(_mm256_packus_epi32(rounded[0], rounded[1]), 0xD8));
    }
    uint32_t lanes[8];
    memcpy(lanes, &largest, 32);
    for (int i = 0; i < 8; i++)
        if (lanes[i] / 2 >= TOO_LARGE_FOR_BFLOAT16) done = 0;
    return to_bfloat16_loop(to + 2 * done, from + 4 * done, count - done);
}

AVX2 static int from_bfloat16_avx2(char *to, const char *from, idx count) {
    return from_bfloat16_loop(to, from, count);
}

/* Eight floats, each given by its bits. `least` keeps the least distance above the first that overflows. */
AVX2 INLINE __m128i eight_to_float16(__m256i bits, __m256i *least) {
    __m256i size = _mm256_and_si256(bits, _mm256_set1_epi32(0x7FFFFFFF));
    *least = _mm256_min_epu32(*least, _mm256_sub_epi32(size, _mm256_set1_epi32(TOO_LARGE_FOR_FLOAT16)));
    return _mm256_cvtps_ph(_mm256_castsi256_ps(bits), _MM_FROUND_TO_NEAREST_INT);
}

AVX2 INLINE __m256i eight_bits(const char *from, idx size) {
    if (size == 4) return _mm256_loadu_si256((const void *)from);
    return _mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from)), 16);
}

/* From float32, or with a `size` of 2 from bfloat16. */
AVX2 INLINE int to_float16_loop(char *to, const char *from, idx count, idx size) {
    __m256i least = _mm256_set1_epi32(-1);
    for (; count >= 8; count -= 8, from += 8 * size, to += 16)
        _mm_storeu_si128((void *)to, eight_to_float16(eight_bits(from, size), &least));
    char rest[32] = {0};
    memcpy(rest, from, count * size);
    __m128i narrow = eight_to_float16(eight_bits(rest, size), &least);
    memcpy(to, &narrow, 2 * count);
    uint32_t lanes[8];
    int overflow = 0;
    memcpy(lanes, &least, 32);
    for (int i = 0; i < 8; i++) overflow |= lanes[i] < 0x7F800000 - TOO_LARGE_FOR_FLOAT16;
    return overflow;
}

AVX2 static int to_float16(char *to, const char *from, idx count) { return to_float16_loop(to, from, count, 4); }

AVX2 static int bfloat16_to_float16(char *to, const char *from, idx count) { return to_float16_loop(to, from, count, 2); }

AVX2 static int from_float16(char *to, const char *from, idx count) {
    for (idx i = 0; i < count; i += 8) {
        size_t n = MIN(8, count - i);
        __m128i narrow = _mm_setzero_si128();
        if (n == 8) memcpy(&narrow, from + 2 * i, 16); else memcpy(&narrow, from + 2 * i, 2 * n);
        __m256 wide = _mm256_cvtph_ps(narrow);
        if (n == 8) memcpy(to + 4 * i, &wide, 32); else memcpy(to + 4 * i, &wide, 4 * n);
    }
    return 0;
}
#elif defined(NEON)
static int to_float16(char *to, const char *from, idx count) {
    uint32x4_t overflow = vdupq_n_u32(0);
    for (idx i = 0; i < count; i += 4) {
        size_t n = MIN(4, count - i);
        float32x4_t wide = vdupq_n_f32(0);
        if (n == 4) memcpy(&wide, from + 4 * i, 16); else memcpy(&wide, from + 4 * i, 4 * n);
        overflow = vorrq_u32(overflow, vandq_u32(
            vcageq_f32(wide, vdupq_n_f32(65520.0f)), vcaltq_f32(wide, vdupq_n_f32(__builtin_inff()))));
        float16x4_t narrow = vcvt_f16_f32(wide);
        if (n == 4) memcpy(to + 2 * i, &narrow, 8); else memcpy(to + 2 * i, &narrow, 2 * n);
    }
    return vmaxvq_u32(overflow) != 0;
}

static int from_float16(char *to, const char *from, idx count) {
    for (idx i = 0; i < count; i += 4) {
        size_t n = MIN(4, count - i);
        float16x4_t narrow = vreinterpret_f16_u16(vdup_n_u16(0));
        if (n == 4) memcpy(&narrow, from + 2 * i, 8); else memcpy(&narrow, from + 2 * i, 2 * n);
        float32x4_t wide = vcvt_f32_f16(narrow);
        if (n == 4) memcpy(to + 4 * i, &wide, 16); else memcpy(to + 4 * i, &wide, 4 * n);
    }
    return 0;
}
#endif

typedef int (*Loop)(char *, const char *, idx);
typedef struct { idx size; Loop widen, narrow; } Float; /* to and from float32 */

/* The size is 0 where this CPU has no loop for the type. */
static Float float_named(const char *name) {
    if (!strcmp(name, "float32")) return (Float){4, NULL, NULL};
#ifdef X86
    if (use_simd && !strcmp(name, "bfloat16")) return (Float){2, from_bfloat16_avx2, to_bfloat16_avx2};
#endif
    if (!strcmp(name, "bfloat16")) return (Float){2, from_bfloat16, to_bfloat16};
#if defined(X86) || defined(NEON)
    if (use_simd && !strcmp(name, "float16")) return (Float){2, from_float16, to_float16};
#endif
    return (Float){0, NULL, NULL};
}

INLINE int store_floats(char *to, Float target, const float *values, idx count) {
    if (target.narrow) return target.narrow(to, (const char *)values, count);
    memcpy(to, values, 4 * count);
    return 0;
}

/* The two types differ. Between two halves, float32 is passed through in the cache. */
static int cast_floats(char *to, Float target, const char *from, Float source, idx count) {
    if (!source.widen) return target.narrow(to, from, count);
    if (!target.narrow) return source.widen(to, from, count);
#ifdef X86
    if (target.narrow == to_float16) return bfloat16_to_float16(to, from, count);
#endif
    float wide[1024];
    int overflow = 0;
    for (idx at = 0; at < count; at += 1024) {
        source.widen((char *)wide, from + 2 * at, MIN(1024, count - at));
        overflow |= target.narrow(to + 2 * at, (char *)wide, MIN(1024, count - at));
    }
    return overflow;
}
