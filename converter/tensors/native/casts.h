/* Casts of floats, rounding to nearest even. Each returns whether a finite value became infinite. */

INLINE int to_bfloat16_loop(char *to, const char *from, idx count) {
    uint32_t overflow = 0;
    for (idx i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, from + 4 * i, 4);
        int32_t magnitude = bits & 0x7FFFFFFF;
        uint32_t nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
        uint16_t result = magnitude > 0x7F800000 ? 0x7FC0 : nearest_even;
        overflow |= (magnitude >= 0x7F7F8000) & (magnitude < 0x7F800000);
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
AVX2 static int to_bfloat16_avx2(char *to, const char *from, idx count) {
    return to_bfloat16_loop(to, from, count);
}

AVX2 static int from_bfloat16_avx2(char *to, const char *from, idx count) {
    return from_bfloat16_loop(to, from, count);
}

AVX2 static int to_float16(char *to, const char *from, idx count) {
    __m256 overflow = _mm256_setzero_ps();
    for (idx i = 0; i < count; i += 8) {
        size_t n = MIN(8, count - i);
        __m256 wide = _mm256_setzero_ps();
        if (n == 8) memcpy(&wide, from + 4 * i, 32); else memcpy(&wide, from + 4 * i, 4 * n);
        __m256 size = _mm256_andnot_ps(_mm256_set1_ps(-0.0f), wide);
        overflow = _mm256_or_ps(overflow, _mm256_and_ps(
            _mm256_cmp_ps(size, _mm256_set1_ps(65520.0f), _CMP_GE_OQ),
            _mm256_cmp_ps(size, _mm256_set1_ps(INFINITY), _CMP_LT_OQ)));
        __m128i narrow = _mm256_cvtps_ph(wide, _MM_FROUND_TO_NEAREST_INT);
        if (n == 8) memcpy(to + 2 * i, &narrow, 16); else memcpy(to + 2 * i, &narrow, 2 * n);
    }
    return _mm256_movemask_ps(overflow) != 0;
}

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

/* The two types differ. Between two halves, float32 is passed through in the cache. */
static int cast_floats(char *to, Float target, const char *from, Float source, idx count) {
    if (!source.widen) return target.narrow(to, from, count);
    if (!target.narrow) return source.widen(to, from, count);
    float wide[1024];
    int overflow = 0;
    for (idx at = 0; at < count; at += 1024) {
        source.widen((char *)wide, from + 2 * at, MIN(1024, count - at));
        overflow |= target.narrow(to + 2 * at, (char *)wide, MIN(1024, count - at));
    }
    return overflow;
}
