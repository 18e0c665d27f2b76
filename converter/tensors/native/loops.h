/* The hot loops. They know nothing of Python, so they can be tested alone, on any CPU. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#include <math.h>
#define X86 1
#define AVX2 __attribute__((target("avx2,f16c")))
#elif defined(__aarch64__)
#include <arm_neon.h>
#define NEON 1
#endif

#define INLINE static inline __attribute__((always_inline))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

typedef ptrdiff_t idx;

static int use_simd;

static const char *select_loops(int allow_simd) {
#if defined(X86)
    use_simd = allow_simd && __builtin_cpu_supports("avx2");
    return use_simd ? "avx2" : "portable";
#elif defined(NEON)
    use_simd = allow_simd;
    return use_simd ? "neon" : "portable";
#else
    return "portable";
#endif
}

#include "casts.h"
#include "codes.h"
#include "copies.h"
