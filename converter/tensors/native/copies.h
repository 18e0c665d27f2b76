/* Copies between arrays of any strides. */
#define MAX_RANK 64

typedef struct { idx count, to, from; } Axis; /* strides in bytes */

INLINE void plane_of(char *to, const char *from, Axis outer, Axis inner, size_t size) {
    for (idx i = 0; i < outer.count; i++)
        for (idx j = 0; j < inner.count; j++)
            memcpy(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from, size);
}

/* A constant size turns each memcpy into one move, and allows misaligned starts. */
static void plane(char *to, const char *from, Axis outer, Axis inner, idx size) {
    switch (size) {
    case 1: plane_of(to, from, outer, inner, 1); break;
    case 2: plane_of(to, from, outer, inner, 2); break;
    case 4: plane_of(to, from, outer, inner, 4); break;
    case 8: plane_of(to, from, outer, inner, 8); break;
    default: plane_of(to, from, outer, inner, (size_t)size);
    }
}

#ifdef X86
/* Transposes 16 bytes of each of 2n rows (n = 16 / size) into n rows of 32 bytes.
   Zipping row k with row k + n/2, log2(n) times over, transposes each 128-bit lane. */
#define DEFINE_BLOCK(name, n, low, high)                                                   \
    AVX2 INLINE void name(__m256i *v, const char *from, idx step) {                        \
        __m256i zipped[n];                                                                 \
        for (int k = 0; k < n; k++)                                                        \
            v[k] = _mm256_inserti128_si256(                                                \
                _mm256_castsi128_si256(_mm_loadu_si128((const void *)(from + k * step))),  \
                _mm_loadu_si128((const void *)(from + (k + n) * step)), 1);                \
        for (int round = 1; round < n; round *= 2) {                                       \
            for (int k = 0; k < n / 2; k++) {                                              \
                zipped[2 * k] = low(v[k], v[k + n / 2]);                                   \
                zipped[2 * k + 1] = high(v[k], v[k + n / 2]);                              \
            }                                                                              \
            for (int k = 0; k < n; k++) v[k] = zipped[k];                                  \
        }                                                                                  \
    }                                                                                      \
    /* A tile is a cache line wide on both sides. It is gathered first, since rows a power \
       of two apart evict each other. Whole lines may `bypass` the cache, unfetched. */    \
    AVX2 static void name##_tile(char *to, idx to_step, const char *from, idx from_step,   \
                                 int bypass) {                                             \
        __m256i left[n], right[n], lines[4 * n][2];                                        \
        for (int k = 0; k < 4 * n; k++) {                                                  \
            lines[k][0] = _mm256_loadu_si256((const void *)(from + k * from_step));        \
            lines[k][1] = _mm256_loadu_si256((const void *)(from + k * from_step + 32));   \
        }                                                                                  \
        for (int part = 0; part < 4; part++) {                                             \
            name(left, (const char *)lines + 16 * part, 64);                               \
            name(right, (const char *)lines[2 * n] + 16 * part, 64);                       \
            for (int k = 0; k < n; k++) {                                                  \
                __m256i *row = (void *)(to + (part * n + k) * to_step);                    \
                if (bypass) {                                                              \
                    _mm256_stream_si256(row, left[k]);                                     \
                    _mm256_stream_si256(row + 1, right[k]);                                \
                } else {                                                                   \
                    _mm256_storeu_si256(row, left[k]);                                     \
                    _mm256_storeu_si256(row + 1, right[k]);                                \
                }                                                                          \
            }                                                                              \
        }                                                                                  \
    }
DEFINE_BLOCK(block1, 16, _mm256_unpacklo_epi8, _mm256_unpackhi_epi8)
DEFINE_BLOCK(block2, 8, _mm256_unpacklo_epi16, _mm256_unpackhi_epi16)
DEFINE_BLOCK(block4, 4, _mm256_unpacklo_epi32, _mm256_unpackhi_epi32)
DEFINE_BLOCK(block8, 2, _mm256_unpacklo_epi64, _mm256_unpackhi_epi64)
#elif defined(NEON)
/* The same zipping, on sixteen squares of n rows of 16 bytes. */
#define DEFINE_BLOCK(name, n, vector, type)                                                \
    static void name##_tile(char *to, idx to_step, const char *from, idx from_step,        \
                            int bypass) {                                                  \
        for (int across = 0; across < 4; across++)                                         \
            for (int down = 0; down < 4; down++) {                                         \
                vector v[n], zipped[n];                                                    \
                for (int k = 0; k < n; k++)                                                \
                    memcpy(v + k, from + (down * n + k) * from_step + 16 * across, 16);    \
                for (int round = 1; round < n; round *= 2) {                               \
                    for (int k = 0; k < n / 2; k++) {                                      \
                        zipped[2 * k] = vzip1q_##type(v[k], v[k + n / 2]);                 \
                        zipped[2 * k + 1] = vzip2q_##type(v[k], v[k + n / 2]);             \
                    }                                                                      \
                    for (int k = 0; k < n; k++) v[k] = zipped[k];                          \
                }                                                                          \
                for (int k = 0; k < n; k++)                                                \
                    memcpy(to + (across * n + k) * to_step + 16 * down, v + k, 16);        \
            }                                                                              \
    }
DEFINE_BLOCK(block1, 16, uint8x16_t, u8)
DEFINE_BLOCK(block2, 8, uint16x8_t, u16)
DEFINE_BLOCK(block4, 4, uint32x4_t, u32)
DEFINE_BLOCK(block8, 2, uint64x2_t, u64)
#endif

/* `across` is contiguous in the source and `down` in the target. */
static void transpose(char *to, const char *from, Axis across, Axis down, idx size) {
    void (*tile)(char *, idx, const char *, idx, int) = NULL;
#if defined(X86) || defined(NEON)
    if (use_simd)
        tile = size == 1 ? block1_tile : size == 2 ? block2_tile
             : size == 4 ? block4_tile : size == 8 ? block8_tile : NULL;
#endif
    idx side = size <= 8 ? 64 / size : 4, band = 256;
    int bypass = ((uintptr_t)to | across.to) % 64 == 0 && across.count * across.to > 1 << 21;
    for (idx top = 0; top < down.count; top += band)
        for (idx i = 0; i < across.count; i += side)
            for (idx j = top; j < down.count && j < top + band; j += side) {
                Axis a = across, d = down;
                a.count = MIN(side, across.count);
                d.count = MIN(side, down.count);
                /* A last tile overlaps the one before it, and so is whole too. */
                idx row = MIN(i, across.count - a.count), column = MIN(j, down.count - d.count);
                char *t = to + row * across.to + column * size;
                const char *f = from + row * size + column * down.from;
                if (tile && a.count == side && d.count == side)
                    tile(t, across.to, f, down.from, bypass && column == j);
                else
                    plane(t, f, a, d, size);
            }
#ifdef X86
    if (bypass) _mm_sfence();
#endif
}

static void copy_axes(char *to, const char *from, const Axis *axes, int rank, idx size) {
    if (rank > 2) {
        for (idx i = 0; i < axes->count; i++)
            copy_axes(to + i * axes->to, from + i * axes->from, axes + 1, rank - 1, size);
    } else if (axes[1].to == size && axes[1].from == size) {
        Axis once = {1, 0, 0};
        plane(to, from, once, axes[0], size * axes[1].count);
    } else if (axes[1].to == size && axes[0].from == size) {
        transpose(to, from, axes[0], axes[1], size);
    } else {
        plane(to, from, axes[0], axes[1], size);
    }
}

/* Orders the axes as the target lies, joins those that are adjacent on both sides, and moves the
   source's contiguous axis next to the target's. `axes` has room for two more. */
static void copy_strided(char *to, const char *from, Axis *axes, int given, idx size) {
    int count = 0, rank = 0;
    for (int i = 0; i < given; i++) {
        Axis axis = axes[i];
        if (axis.count == 0) return;
        if (axis.count == 1) continue;
        int at = count++;
        for (; at > 0 && axes[at - 1].to < axis.to; at--) axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    for (int i = 0; i < count; i++) {
        Axis next = axes[i];
        if (rank && axes[rank - 1].to == next.to * next.count &&
            axes[rank - 1].from == next.from * next.count)
            next.count *= axes[--rank].count;
        axes[rank++] = next;
    }
    for (; rank < 2; rank++) {
        if (rank) axes[1] = axes[0];
        axes[0] = (Axis){1, 0, 0};
    }
    for (int i = 0; i < rank - 2; i++)
        if (axes[i].from == size) {
            Axis moved = axes[i];
            axes[i] = axes[i + 1];
            axes[i + 1] = moved;
        }
    copy_axes(to, from, axes, rank, size);
}
