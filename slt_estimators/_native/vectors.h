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
#elif defined(X86) && REAL_BITS == 64
    v = X86(max)(v, X86(permute2f128)(v, v, 1));
    return LANE(X86(max)(v, X86(permute)(v, 5)), 0);
#elif defined(X86)
    v = X86(max)(v, X86(permute2f128)(v, v, 1));
    v = X86(max)(v, X86(permute)(v, 0x4E));
    return LANE(X86(max)(v, X86(permute)(v, 0xB1)), 0);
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
#elif defined(X86) && REAL_BITS == 64
    v += X86(permute2f128)(v, v, 1);
    return LANE(v + X86(permute)(v, 5), 0);
#elif defined(X86)
    v += X86(permute2f128)(v, v, 1);
    v += X86(permute)(v, 0x4E);
    return LANE(v + X86(permute)(v, 0xB1), 0);
#else
    real total = 0;
    for (int lane = 0; lane < LANES; lane++)
        total += LANE(v, lane);
    return total;
#endif
}

/* A bit for each lane, which is set if the lane holds this value. */
INLINE uint64_t NAME(lanes_with)(vec v, real value)
{
#if defined(X86) && VEC_BYTES == 64 && REAL_BITS == 64
    return _mm512_cmp_pd_mask(v, ALL(value), _CMP_EQ_OQ);
#elif defined(X86) && VEC_BYTES == 64
    return _mm512_cmp_ps_mask(v, ALL(value), _CMP_EQ_OQ);
#elif defined(X86)
    return X86(movemask)((vec)(v == ALL(value)));
#else
    uint64_t lanes = 0;
    for (int lane = 0; lane < LANES; lane++)
        lanes |= (uint64_t)(LANE(v, lane) == value) << lane;
    return lanes;
#endif
}

/* The first of count <= PANEL numbers that is this value, or 0 if none is. */
INLINE int NAME(position)(const real *numbers, int count, real value)
{
    uint64_t found = 0;
    UNROLLED for (int v = 0; v < count; v += LANES)
        found |= NAME(lanes_with)(LOAD(numbers + v), value) << v;
#if SLT_HAS_VECTORS
    return found ? __builtin_ctzll(found) : 0;
#else
    int first = 0;
    while (found && !(found >> first & 1))
        first++;
    return first;
#endif
}

/* Replaces each x by exp(rate x), where rate x <= 0, as 2^k P(r) for what k leaves over. P has the
 * least relative error for which P(0) is 1: that is 3.4e-18 for doubles, and 9.2e-8 for floats. */
INLINE void NAME(exp)(real rate, vec x[ABREAST])
{
    vec shifted[ABREAST], r[ABREAST];
#if REAL_BITS == 64
    const double rounder = 6755399441055744.0 + 1023; /* 1.5 * 2^52, plus the exponent's bias */
    const double P[] = {2.49914003769298e-08, 2.7631036057751183e-07, 2.7557626810638874e-06,
                        2.4801490630201287e-05, 0.00019841269436650377, 0.001388888894635962,
                        0.008333333333549776, 0.041666666666517804, 0.1666666666666622,
                        0.5000000000000012, 1, 1};
    EACH x[i] = NAME(max)(ALL(-709.0), x[i] * rate); /* there, 2^k has all bits zero */
    EACH shifted[i] = x[i] * 1.4426950408889634 + rounder;
    EACH r[i] = x[i] - (shifted[i] - rounder) * 0.6931471803691238;
    EACH r[i] -= (shifted[i] - rounder) * 1.9082149292705877e-10;
#else /* in units of ln(2) */
    const float rounder = 12582912.0f + 127;
    const float least = -58; /* as good as zero, and far from the slow subnormal numbers */
    const float P[] = {0.00132646757f, 0.0096715161f, 0.0555073391f, 0.24022242f, 0.693146977f, 1};
    EACH x[i] = NAME(max)(ALL(least), x[i] * (rate * 1.44269504f));
    EACH shifted[i] = x[i] + rounder;
    EACH r[i] = x[i] - (shifted[i] - rounder);
#endif
    EACH x[i] = r[i] * P[0] + P[1];
    UNROLLED for (size_t k = 2; k < sizeof P / sizeof *P; k++)
        EACH x[i] = x[i] * r[i] + P[k];
    EACH x[i] *= NAME(shift_bits)(shifted[i], REAL_BITS == 64 ? 52 : 23);
}
