/* Strided copies, float casts and gathered reads. Every function releases the GIL.
   kernel.py holds the numpy equivalent of each. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define X86 1
#define AVX2 __attribute__((target("avx2,f16c")))
#endif

#define INLINE static inline __attribute__((always_inline))
#define MAX_RANK 64

typedef Py_ssize_t idx;
typedef struct { idx count, to, from; } Axis; /* strides in bytes */

static int use_avx2;

/* ---- copies ---- */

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
#endif

/* `across` is contiguous in the source and `down` in the target. */
static void transpose(char *to, const char *from, Axis across, Axis down, idx size) {
    void (*tile)(char *, idx, const char *, idx, int) = NULL;
#ifdef X86
    if (use_avx2)
        tile = size == 1 ? block1_tile : size == 2 ? block2_tile
             : size == 4 ? block4_tile : size == 8 ? block8_tile : NULL;
#endif
    idx side = size <= 8 ? 64 / size : 4, band = 256;
    int bypass = ((uintptr_t)to | across.to) % 64 == 0 && across.count * across.to > 1 << 21;
    for (idx top = 0; top < down.count; top += band)
        for (idx i = 0; i < across.count; i += side)
            for (idx j = top; j < down.count && j < top + band; j += side) {
                Axis a = across, d = down;
                a.count = Py_MIN(side, across.count - i);
                d.count = Py_MIN(side, down.count - j);
                char *t = to + i * across.to + j * size;
                const char *f = from + i * size + j * down.from;
                if (tile && a.count == side && d.count == side)
                    tile(t, across.to, f, down.from, bypass);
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
   source's contiguous axis next to the target's. Returns a rank of 2 or more. */
static int arrange(Axis *axes, const Py_buffer *to, const Py_buffer *from) {
    int count = 0, rank = 0;
    for (int i = 0; i < to->ndim; i++) {
        if (to->shape[i] == 1) continue;
        Axis axis = {to->shape[i], to->strides[i], from->strides[i]};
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
        if (axes[i].from == to->itemsize) {
            Axis moved = axes[i];
            axes[i] = axes[i + 1];
            axes[i + 1] = moved;
        }
    return rank;
}

static PyObject *py_copy(PyObject *self, PyObject *args) {
    PyObject *target, *source;
    Py_buffer to, from;
    if (!PyArg_ParseTuple(args, "OO", &target, &source)) return NULL;
    if (PyObject_GetBuffer(target, &to, PyBUF_STRIDED) < 0) return NULL;
    if (PyObject_GetBuffer(source, &from, PyBUF_STRIDED_RO) < 0) {
        PyBuffer_Release(&to);
        return NULL;
    }
    int alike = to.ndim == from.ndim && to.ndim <= MAX_RANK && to.itemsize == from.itemsize;
    for (int i = 0; alike && i < to.ndim; i++) alike = to.shape[i] == from.shape[i];
    if (alike && to.len) {
        Axis axes[MAX_RANK + 2];
        int rank = arrange(axes, &to, &from);
        Py_BEGIN_ALLOW_THREADS
        copy_axes(to.buf, from.buf, axes, rank, to.itemsize);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&to);
    PyBuffer_Release(&from);
    if (!alike) return PyErr_Format(PyExc_ValueError, "the arrays differ in shape or item size");
    Py_RETURN_NONE;
}

/* ---- casts: each returns whether a finite value became infinite ---- */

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

static int from_bfloat16(char *to, const char *from, idx count) {
    for (idx i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, from + 2 * i, 2);
        uint32_t bits = (uint32_t)half << 16;
        memcpy(to + 4 * i, &bits, 4);
    }
    return 0;
}

static int to_bfloat16(char *to, const char *from, idx count) {
    return to_bfloat16_loop(to, from, count);
}

#ifdef X86
AVX2 static int to_bfloat16_avx2(char *to, const char *from, idx count) {
    return to_bfloat16_loop(to, from, count);
}

AVX2 static int to_float16(char *to, const char *from, idx count) {
    __m256 overflow = _mm256_setzero_ps();
    for (idx i = 0; i < count; i += 8) {
        size_t n = Py_MIN(8, count - i);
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
        size_t n = Py_MIN(8, count - i);
        __m128i narrow = _mm_setzero_si128();
        if (n == 8) memcpy(&narrow, from + 2 * i, 16); else memcpy(&narrow, from + 2 * i, 2 * n);
        __m256 wide = _mm256_cvtph_ps(narrow);
        if (n == 8) memcpy(to + 4 * i, &wide, 32); else memcpy(to + 4 * i, &wide, 4 * n);
    }
    return 0;
}
#endif

/* cast(to, from, half_name, narrowing) -> overflowed, or None where this CPU has no fast path. */
static PyObject *py_cast(PyObject *self, PyObject *args) {
    Py_buffer to, from;
    const char *half;
    int narrowing, overflow = 0;
    int (*cast)(char *, const char *, idx) = NULL;
    if (!PyArg_ParseTuple(args, "w*y*sp", &to, &from, &half, &narrowing)) return NULL;
    int brain = !strcmp(half, "bfloat16");
    if (brain) cast = narrowing ? to_bfloat16 : from_bfloat16;
#ifdef X86
    if (use_avx2 && brain && narrowing) cast = to_bfloat16_avx2;
    if (use_avx2 && !strcmp(half, "float16")) cast = narrowing ? to_float16 : from_float16;
#endif
    idx count = from.len / (narrowing ? 4 : 2);
    if (to.len != count * (narrowing ? 2 : 4)) cast = NULL;
    if (cast) {
        Py_BEGIN_ALLOW_THREADS
        overflow = cast(to.buf, from.buf, count);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&to);
    PyBuffer_Release(&from);
    if (!cast) Py_RETURN_NONE;
    return PyBool_FromLong(overflow);
}

/* ---- reads ---- */

/* gather(fd, offset, stride, run, out) -> whether the file held every piece. */
static PyObject *py_gather(PyObject *self, PyObject *args) {
    int fd, failure = 0;
    long long offset, stride;
    idx run, done = 0;
    Py_buffer out;
    if (!PyArg_ParseTuple(args, "iLLnw*", &fd, &offset, &stride, &run, &out)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    while (run > 0 && done < out.len) {
        idx within = done % run, wanted = Py_MIN(Py_MIN(run - within, out.len - done), 1 << 30);
        idx got = pread(fd, (char *)out.buf + done, wanted, offset + done / run * stride + within);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) failure = errno;
        if (got <= 0) break;
        done += got;
    }
    Py_END_ALLOW_THREADS
    int whole = done == out.len;
    PyBuffer_Release(&out);
    if (!failure) return PyBool_FromLong(whole);
    errno = failure;
    return PyErr_SetFromErrno(PyExc_OSError);
}

/* select(allow_simd) -> the name of the code path now in use. */
static PyObject *py_select(PyObject *self, PyObject *allow_simd) {
#ifdef X86
    use_avx2 = PyObject_IsTrue(allow_simd) == 1 && __builtin_cpu_supports("avx2");
#endif
    return PyUnicode_FromString(use_avx2 ? "avx2" : "portable");
}

static PyMethodDef methods[] = {
    {"copy", py_copy, METH_VARARGS, NULL},
    {"cast", py_cast, METH_VARARGS, NULL},
    {"gather", py_gather, METH_VARARGS, NULL},
    {"select", py_select, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernel", NULL, -1, methods};

PyMODINIT_FUNC PyInit__kernel(void) { return PyModule_Create(&module); }
