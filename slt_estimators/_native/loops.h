/* The vectorised loops, written for LANES doubles at a time. See dispatch.h. */

#define vec NAME(vec)
#define mask NAME(mask)
#define INLINE static inline __attribute__((always_inline)) TARGET
#define ALL(x) ((x) - (vec){0})
#define LOAD(p) (*(const vec *)(p))
#define STORE(p, v) (*(vec *)(p) = (v))
#define PICK(m, a, b) ((vec)(((mask)(m) & (mask)(a)) | (~(mask)(m) & (mask)(b))))

typedef double vec __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef uint64_t mask __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

INLINE vec NAME(max)(vec a, vec b)
{
#if LANES == 4
    return __builtin_ia32_maxpd256(a, b);
#else
    return PICK(a > b, a, b);
#endif
}

/* exp(x) for x <= 0, as 2^k exp(r) with |r| <= ln(2)/2 and Taylor's series to r^12. */
INLINE vec NAME(exp)(vec x)
{
    const double rounder = 6755399441055744.0 + 1023; /* 1.5 * 2^52, plus the exponent's bias */
    x = NAME(max)(ALL(-709.0), x);                    /* there, 2^k has all bits zero */
    vec shifted = x * 1.4426950408889634 + rounder, k = shifted - rounder;
    vec r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10, r2 = r * r, r4 = r2 * r2;
    vec low = (r * (1. / 6) + .5) * r2 + r;
    vec mid = (r * (1. / 5040) + 1. / 720) * r2 + (r * (1. / 120) + 1. / 24);
    vec high = (r * (1. / 39916800) + 1. / 3628800) * r2 + (r * (1. / 362880) + 1. / 40320);
    vec series = ((r4 * (1. / 479001600) + high) * r4 + mid) * r4 + low;
    vec scale = (vec)((mask)shifted << 52);
    return series * scale + scale;
}

INLINE vec NAME(profile)(int kind, slt_profile p, vec dot, vec norms)
{
    if (kind == SLT_RBF)
        return NAME(exp)(NAME(max)(ALL(0.0), norms - 2 * dot) * -p.gamma);
    vec x = dot * p.gamma + p.coef0, result = ALL(1.0);
    if (kind == SLT_SIGMOID) {
        vec e = NAME(exp)(-2 * NAME(max)(x, -x));
        return PICK(x < 0, e - 1, 1 - e) / (1 + e);
    }
    for (int degree = p.degree; degree; degree >>= 1, x *= x)
        if (degree & 1)
            result *= x;
    return result;
}

INLINE void NAME(transform_as)(int kind, slt_profile p, double *row, ptrdiff_t n, double norm,
                               const double *norms)
{
    ptrdiff_t j = 0;
    for (; j + 2 * LANES <= n; j += 2 * LANES) {
        vec a = NAME(profile)(kind, p, LOAD(row + j), LOAD(norms + j) + norm);
        vec b = NAME(profile)(kind, p, LOAD(row + j + LANES), LOAD(norms + j + LANES) + norm);
        STORE(row + j, a);
        STORE(row + j + LANES, b);
    }
    for (; j < n; j++)
        row[j] = NAME(profile)(kind, p, ALL(row[j]), ALL(norms[j] + norm))[0];
}

/* Turns a row of inner products into kernel values, in place. */
static TARGET void NAME(transform)(const slt_profile *p, double *row, ptrdiff_t n, double norm,
                                   const double *norms)
{
    if (p->kind == SLT_RBF)
        NAME(transform_as)(SLT_RBF, *p, row, n, norm, norms);
    else if (p->kind == SLT_POLY)
        NAME(transform_as)(SLT_POLY, *p, row, n, norm, norms);
    else if (p->kind == SLT_SIGMOID)
        NAME(transform_as)(SLT_SIGMOID, *p, row, n, norm, norms);
}

/* Inner products of one sparse row with SLT_STRIP rows, whose column c is at strip[slot[c]]. */
static TARGET void NAME(strip_dot)(const double *values, const int64_t *columns, ptrdiff_t count,
                                   const int32_t *slot, const double *strip, double *out)
{
    vec sum[SLT_STRIP / LANES] = {{0}};
    for (ptrdiff_t k = 0; k < count; k++) {
        const double *column = strip + (ptrdiff_t)slot[columns[k]] * SLT_STRIP;
#pragma GCC unroll 16
        for (int v = 0; v < SLT_STRIP / LANES; v++)
            sum[v] += LOAD(column + v * LANES) * values[k];
    }
    for (int v = 0; v < SLT_STRIP / LANES; v++)
        STORE(out + v * LANES, sum[v]);
}

static TARGET void NAME(add_four)(const double *const *rows, const double *coef, ptrdiff_t n,
                                  double *restrict out)
{
    const double *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3];
    for (ptrdiff_t j = 0; j < n; j++)
        out[j] += coef[0] * a[j] + coef[1] * b[j] + coef[2] * c[j] + coef[3] * d[j];
}

/* The searches below keep only the best vector of each strip, and look inside the best strip
 * afterwards: tracking an index for every lane would double their cost. */
INLINE double NAME(largest)(vec v)
{
    double best = v[0];
    for (int lane = 1; lane < LANES; lane++)
        best = v[lane] > best ? v[lane] : best;
    return best;
}

/* Sets `best` to the greatest SCORE, an expression in the offset j, and `where` to its index. */
#define ARGMAX(n, best, where, PREPARE, SCORE)                                                  \
    do {                                                                                        \
        vec top = ALL(-INFINITY), origin = ALL(0.0);                                            \
        for (ptrdiff_t start = 0; start < (n); start += SLT_STRIP) {                            \
            vec local = ALL(-INFINITY);                                                         \
            _Pragma("GCC unroll 16") for (int v = 0; v < SLT_STRIP; v += LANES) {               \
                ptrdiff_t j = start + v;                                                        \
                PREPARE;                                                                        \
                local = NAME(max)(SCORE, local);                                                \
            }                                                                                   \
            origin = PICK(local > top, ALL((double)start), origin);                             \
            top = NAME(max)(local, top);                                                        \
        }                                                                                       \
        int lane = 0;                                                                           \
        best = NAME(largest)(top);                                                              \
        while (lane < LANES - 1 && top[lane] != best)                                           \
            lane++;                                                                             \
        double seen = -INFINITY;                                                                \
        ptrdiff_t first = (ptrdiff_t)origin[lane];                                              \
        where = first + lane;                                                                   \
        for (ptrdiff_t j = first; j < first + SLT_STRIP; j += LANES) {                          \
            double value = (SCORE)[lane];                                                       \
            where = value > seen ? j + lane : where;                                            \
            seen = value > seen ? value : seen;                                                 \
        }                                                                                       \
    } while (0)

/* Twice the gain of a Newton step; zero where the slope is not positive. */
INLINE vec NAME(gain)(vec slope, vec curvature)
{
    slope = NAME(max)(slope, ALL(0.0));
    return slope * slope / NAME(max)(curvature, ALL(SLT_TINY));
}

/* SMO with the second-order choice of Fan, Chen and Lin (2005). Keeps the sum of coef fixed. */
static TARGET int64_t NAME(pair_steps)(slt_block *p, int64_t max_steps)
{
    double *restrict g = p->residual;
    const double *rise = p->rise, *fall = p->fall, *diagonal = p->diagonal;
    const double *row_up = p->gram, *row_down = p->gram;
    const ptrdiff_t n = p->n;
    double moved_up = 0, moved_down = 0, rate, gain;
    for (int64_t step = 0;; step++) {
        ptrdiff_t up, down;
        ARGMAX(n, rate, up,
               STORE(g + j, LOAD(g + j) - moved_up * LOAD(row_up + j)
                                - moved_down * LOAD(row_down + j)),
               LOAD(g + j) + LOAD(rise + j));
        if (step == max_steps || !isfinite(rate))
            return step;
        row_up = p->gram + up * n;
        const double own = diagonal[up];
        vec widest = ALL(0.0);
#define SLOPE (rate - (LOAD(g + j) + LOAD(fall + j)))
        ARGMAX(n, gain, down, widest = NAME(max)(SLOPE, widest),
               NAME(gain)(SLOPE, own + LOAD(diagonal + j) - 2 * LOAD(row_up + j)));
#undef SLOPE
        if (!(NAME(largest)(widest) > p->tol && gain > 0))
            return step;
        row_down = p->gram + down * n;
        double ceiling = slt_ceiling(p, up), floor = slt_floor(p, down);
        double length = (rate - (g[down] + fall[down]))
                        / fmax(own + diagonal[down] - 2 * row_up[down], SLT_TINY);
        length = fmin(length, fmin(ceiling - p->coef[up], p->coef[down] - floor));
        moved_up = slt_move(p, up, length, ceiling);
        moved_down = slt_move(p, down, -length, floor);
        if (moved_up == 0 && moved_down == 0)
            return step;
    }
}

/* Greedy coordinate descent, for the problem without an intercept. */
static TARGET int64_t NAME(single_steps)(slt_block *p, int64_t max_steps)
{
    double *restrict g = p->residual;
    const double *rise = p->rise, *fall = p->fall, *row = p->gram;
    const ptrdiff_t n = p->n;
    double moved = 0, slope;
    for (int64_t step = 0;; step++) {
        ptrdiff_t i;
        ARGMAX(n, slope, i, STORE(g + j, LOAD(g + j) - moved * LOAD(row + j)),
               NAME(max)(LOAD(g + j) + LOAD(rise + j), -(LOAD(g + j) + LOAD(fall + j))));
        if (step == max_steps || !(2 * slope > p->tol))
            return step;
        row = p->gram + i * n;
        double length = slope / fmax(p->diagonal[i], SLT_TINY);
        moved = g[i] + rise[i] > 0 ? slt_move(p, i, length, slt_ceiling(p, i))
                                   : slt_move(p, i, -length, slt_floor(p, i));
        if (moved == 0)
            return step;
    }
}

static const slt_loops NAME(loops) = {NAME(transform), NAME(strip_dot), NAME(add_four),
                                      NAME(pair_steps), NAME(single_steps)};

#undef vec
#undef mask
#undef INLINE
#undef ALL
#undef LOAD
#undef STORE
#undef PICK
#undef ARGMAX
