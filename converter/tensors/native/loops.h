/* The hot loops. They know nothing of Python, so they can be tested alone, on any CPU. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static __forceinline
#endif

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define X86 1
#define AVX2 __attribute__((target("avx2,f16c,crc32")))
static int has_avx2(void) { return __builtin_cpu_supports("avx2"); }
#elif defined(_M_X64) && !defined(_M_ARM64EC)
#include <immintrin.h>
#include <intrin.h>
#define X86 1
#define AVX2 /* Microsoft's compiler takes these instructions in any function */
static int has_avx2(void) {
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    int saves_registers = (basic[2] >> 27 & 1) && (_xgetbv(0) & 6) == 6;
    return saves_registers && (extended[1] >> 5 & 1);
}
#elif defined(__aarch64__)
#include <arm_neon.h>
#define NEON 1
#endif

/* GCC would unroll a short loop first, and then fail to vectorise it. */
#if defined(__GNUC__) && !defined(__clang__)
#define AS_VECTORS _Pragma("GCC unroll 1")
#else
#define AS_VECTORS
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))

typedef ptrdiff_t idx;

static int use_simd;

static const char *select_loops(int allow_simd) {
#if defined(X86)
    use_simd = allow_simd && has_avx2();
    return use_simd ? "avx2" : "portable";
#elif defined(NEON)
    use_simd = allow_simd;
    return use_simd ? "neon" : "portable";
#else
    return "portable";
#endif
}

#include "casts.h"
#include "checksums.h"
#include "codes.h"
#include "blocks.h"
#include "copies.h"
