/* Arithmetic on vectors that C's operators do not give. */

#undef X86
#if SLT_HAS_X86 && VEC_BYTES == 64 && REAL_BITS == 64
#define X86(operation) _mm512_##operation##_pd
#elif SLT_HAS_X86 && VEC_BYTES == 64
#define X86(operation) _mm512_##operation##_ps
#elif SLT_HAS_X86 && VEC_BYTES == 32 && REAL_BITS == 64
#define X86(operation) _mm256_##operation##_pd
#elif SLT_HAS_X86 && VEC_BYTES == 32
#define X86(operation) _mm256_##operation##_ps
#endif

/* b, unless a is greater. */
INLINE vec NAME(max)(vec a, vec b)
{
#ifdef X86
    return X86(max)(a, b);
#else
    return PICK(a > b, a, b);
#endif
}

INLINE vec NAME(sqrt)(vec x)
{
#ifdef X86
    return X86(sqrt)(x);
#else
    for (int lane = 0; lane < LANES; lane++)
        LANE(x, lane) = (real)sqrt(LANE(x, lane));
    return x;
#endif
}

INLINE vec NAME(abs)(vec x)
{
#if SLT_HAS_VECTORS
    return (vec)((mask)x & ((real_bits)-1 >> 1));
#else
    return (real)fabs(x);
#endif
}

/* The number whose bits are those of x, moved so far to the left. */
INLINE vec NAME(shift_bits)(vec x, int count)
{
#if SLT_HAS_VECTORS
    return (vec)((mask)x << count);
#else
    real_bits bits;
    memcpy(&bits, &x, sizeof x);
    bits <<= count;
    memcpy(&x, &bits, sizeof x);
    return x;
#endif
}

INLINE real NAME(largest)(vec v)
{
#if defined(X86) && VEC_BYTES == 64
    return X86(reduce_max)(v);
#else
    real best = LANE(v, 0);
    for (int lane = 1; lane < LANES; lane++)
        best = LANE(v, lane) > best ? LANE(v, lane) : best;
    return best;
#endif
}

INLINE real NAME(total)(vec v)
{
#if defined(X86) && VEC_BYTES == 64
    return X86(reduce_add)(v);
#else
    real total = 0;
    for (int lane = 0; lane < LANES; lane++)
        total += LANE(v, lane);
    return total;
#endif
}

/* The first lane that holds this value, or the last lane if none does. */
INLINE int NAME(lane_of)(vec v, real value)
{
#if defined(X86) && VEC_BYTES == 64 && REAL_BITS == 64
    return __builtin_ctz(_mm512_cmp_pd_mask(v, ALL(value), _CMP_EQ_OQ) | 1 << (LANES - 1));
#elif defined(X86) && VEC_BYTES == 64
    return __builtin_ctz(_mm512_cmp_ps_mask(v, ALL(value), _CMP_EQ_OQ) | 1 << (LANES - 1));
#elif defined(X86)
    return __builtin_ctz(X86(movemask)((vec)(v == ALL(value))) | 1 << (LANES - 1));
#else
    int lane = 0;
    while (lane < LANES - 1 && LANE(v, lane) != value)
        lane++;
    return lane;
#endif
}

/* exp(x) for x <= 0, as 2^k exp(r) with |r| <= ln(2)/2, by Taylor's series to full precision. */
INLINE vec NAME(exp)(vec x)
{
#if REAL_BITS == 64
    const double rounder = 6755399441055744.0 + 1023; /* 1.5 * 2^52, plus the exponent's bias */
    x = NAME(max)(ALL(-709.0), x);                    /* there, 2^k has all bits zero */
    vec shifted = x * 1.4426950408889634 + rounder;
    vec k = shifted - rounder;
    vec r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10;
    vec r2 = r * r;
    vec r4 = r2 * r2;
    vec low = (r * (1. / 6) + .5) * r2 + r;
    vec mid = (r * (1. / 5040) + 1. / 720) * r2 + (r * (1. / 120) + 1. / 24);
    vec high = (r * (1. / 39916800) + 1. / 3628800) * r2 + (r * (1. / 362880) + 1. / 40320);
    vec series = ((r4 * (1. / 479001600) + high) * r4 + mid) * r4 + low;
    vec scale = NAME(shift_bits)(shifted, 52);
#else
    const float rounder = 12582912.0f + 127;
    x = NAME(max)(ALL(-40.0f), x); /* as good as zero, and far from the slow subnormal numbers */
    vec shifted = x * 1.44269504f + rounder;
    vec r = x - (shifted - rounder) * 0.693147181f;
    vec r2 = r * r;
    vec high = r2 * (1.f / 720) + (r * (1.f / 120) + 1.f / 24);
    vec series = (high * r2 + (r * (1.f / 6) + .5f)) * r2 + r;
    vec scale = NAME(shift_bits)(shifted, 23);
#endif
    return series * scale + scale;
}
