/* CRC32C by the processor's own instruction. */
#ifdef X86
#define CASTAGNOLI 0x82F63B78u
#define LANES 6 /* summed side by side: the instruction takes three cycles, and some cores start several at once */
#define LANE 32768

/* Of two polynomials in reflected bit order. */
static uint32_t multiplied(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (; a; a <<= 1) {
        if (a >> 31) product ^= b;
        b = b >> 1 ^ (b & 1 ? CASTAGNOLI : 0);
    }
    return product;
}

INLINE uint64_t word_at(const char *at) {
    uint64_t word;
    memcpy(&word, at, 8);
    return word;
}

AVX2 static uint32_t crc32c(const char *data, idx size) {
    uint32_t past_a_lane = 1u << 30; /* x, and then x to the power of a lane's bits */
    for (int bits = 1; size >= LANES * LANE && bits < 8 * LANE; bits *= 2) past_a_lane = multiplied(past_a_lane, past_a_lane);
    uint64_t sum = 0xFFFFFFFF;
    for (; size >= LANES * LANE; data += LANES * LANE, size -= LANES * LANE) {
        uint64_t sums[LANES] = {sum};
        for (idx at = 0; at < LANE; at += 8)
            for (int lane = 0; lane < LANES; lane++) sums[lane] = _mm_crc32_u64(sums[lane], word_at(data + lane * LANE + at));
        sum = sums[0];
        for (int lane = 1; lane < LANES; lane++) sum = multiplied((uint32_t)sum, past_a_lane) ^ sums[lane];
    }
    for (; size >= 8; data += 8, size -= 8) sum = _mm_crc32_u64(sum, word_at(data));
    for (; size; data++, size--) sum = _mm_crc32_u8((uint32_t)sum, (unsigned char)*data);
    return ~(uint32_t)sum;
}
#endif
