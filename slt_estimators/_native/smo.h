/* Sequential minimal optimisation of a block. Coefficients are doubles in either precision. */

/* Stands in for a curvature that is not positive. */
#undef TINY
#define TINY (REAL_BITS == 64 ? 1e-100 : 1e-12)

/* A step goes past the pair's own optimum by the correlation of its two rows, up to this share.
 * Where rows are alike, that saves a sixth of the steps, as in successive over-relaxation. */
#define SLT_MOST_OVERSHOOT 0.6
/* A problem of at most this many rows takes exact steps, which may end on its very optimum. */
#define SLT_MOST_EXACT_ROWS 64

/* The arrays are padded to n, a multiple of PANEL, with coefficients that cannot move. A Gram row
 * that is NULL is asked of fetch when it is first needed. */
typedef struct NAME(problem) {
    ptrdiff_t n;
    double *coef, *lower, *upper;
    real *residual, *diagonal, *rise, *fall;
    const real **gram;
    const real *(*fetch)(struct NAME(problem) *, ptrdiff_t);
    void *context;
    double epsilon, tol;
} NAME(problem);

INLINE const real *NAME(row)(NAME(problem) *p, ptrdiff_t i)
{
    return p->gram[i] ? p->gram[i] : (p->gram[i] = p->fetch(p, i));
}

INLINE void NAME(set_rates)(NAME(problem) *p, ptrdiff_t i)
{
    p->rise[i] = slt_rise(p->coef[i], p->upper[i], p->epsilon);
    p->fall[i] = slt_fall(p->coef[i], p->lower[i], p->epsilon);
}

/* Lays out the coefficients and boxes of the point's rows in work, all of them if rows is NULL. */
INLINE NAME(problem) NAME(set_up)(const slt_point *point, const ptrdiff_t *rows, ptrdiff_t count,
                                  double tol, double *work)
{
    const ptrdiff_t n = (count + PANEL - 1) / PANEL * PANEL;
    memset(work, 0, 8 * n * sizeof(double));
    NAME(problem) p = {n, work, work + n, work + 2 * n, (real *)(work + 3 * n),
                       (real *)(work + 4 * n), (real *)(work + 5 * n), (real *)(work + 6 * n),
                       (const real **)(work + 7 * n), NULL, NULL, point->epsilon, tol};
    for (ptrdiff_t i = 0; i < count; i++) {
        const ptrdiff_t row = rows ? rows[i] : i;
        p.coef[i] = point->coef[row];
        p.lower[i] = point->lower[row];
        p.upper[i] = point->upper[row];
    }
    for (ptrdiff_t i = 0; i < n; i++)
        NAME(set_rates)(&p, i);
    return p;
}

/* The next kink or bound above, and below, coefficient i. */
INLINE double NAME(ceiling)(const NAME(problem) *p, ptrdiff_t i)
{
    return p->coef[i] < 0 ? 0 : p->upper[i];
}

INLINE double NAME(floor)(const NAME(problem) *p, ptrdiff_t i)
{
    return p->coef[i] > 0 ? 0 : p->lower[i];
}

/* Moves coefficient i towards stop, landing on it exactly if only rounding separates them. */
INLINE double NAME(move)(NAME(problem) *p, ptrdiff_t i, double step, double stop)
{
    const double before = p->coef[i];
    const int arrives = fabs(step) >= fabs(stop - before) * (1 - 1e-12);
    p->coef[i] = arrives ? stop : before + step;
    NAME(set_rates)(p, i);
    return p->coef[i] - before;
}

/* Writes SCORE, an expression in the offset j, for the panel at start. Each lane's best is `local`. */
#define SLT_SCORE_PANEL(start, PREPARE, SCORE)                                                    \
    local = ALL(-INFINITY);                                                                       \
    UNROLLED for (int v = 0; v < PANEL; v += LANES) {                                             \
        const ptrdiff_t j = (start) + v;                                                          \
        PREPARE;                                                                                  \
        const vec score = SCORE;                                                                  \
        STORE(scores + v, score);                                                                 \
        local = NAME(max)(score, local);                                                          \
    }

/* Sets `best` to the greatest SCORE, and `where` to its index. Only each panel's best vector is
 * kept, and the best panel is scored again: an index for every lane would double the cost. */
#define SLT_ARGMAX(n, best, where, PREPARE, SCORE)                                                \
    do {                                                                                          \
        real scores[PANEL] ALIGNED;                                                               \
        vec local;                                                                                \
        ptrdiff_t first = 0;                                                                      \
        if ((n) == PANEL) {                                                                       \
            SLT_SCORE_PANEL(0, PREPARE, SCORE)                                                    \
        } else {                                                                                  \
            vec top = ALL(-INFINITY), origin = ALL(0), here = ALL(0);                             \
            for (ptrdiff_t start = 0; start < (n); start += PANEL, here += (real)PANEL) {         \
                SLT_SCORE_PANEL(start, PREPARE, SCORE)                                            \
                origin = PICK(local > top, here, origin);                                         \
                top = NAME(max)(local, top);                                                      \
            }                                                                                     \
            STORE(scores, top);                                                                   \
            first = (ptrdiff_t)LANE(origin, NAME(position)(scores, LANES, NAME(largest)(top)));   \
            SLT_SCORE_PANEL(first, , SCORE)                                                       \
        }                                                                                         \
        best = NAME(largest)(local);                                                              \
        where = first + NAME(position)(scores, PANEL, best);                                      \
    } while (0)

/* Twice the gain of a Newton step; zero where the slope is not positive. */
INLINE vec NAME(gain)(vec slope, vec curvature)
{
    slope = NAME(max)(slope, ALL(0));
    return slope * slope / NAME(max)(curvature, ALL(TINY));
}

INLINE double NAME(overshoot)(const NAME(problem) *p, double between, double both_diagonals)
{
    const double correlation = 2 * between / both_diagonals;
    return p->n > SLT_MOST_EXACT_ROWS && correlation > 0
               ? SLT_LESSER(correlation, SLT_MOST_OVERSHOOT) : 0;
}

/* SMO with the second-order choice of Fan, Chen and Lin (2005). Keeps the sum of coef fixed. */
static TARGET int64_t NAME(pair_steps)(NAME(problem) *p, int64_t max_steps)
{
    real *__restrict r = p->residual;
    const real *rise = p->rise, *fall = p->fall, *diagonal = p->diagonal;
    const real *row_up = diagonal, *row_down = diagonal; /* anything finite, until a first step */
    const ptrdiff_t n = p->n;
    real moved_up = 0, moved_down = 0, rate, gain;
    for (int64_t step = 0;; step++) {
        ptrdiff_t up, down;
        SLT_ARGMAX(n, rate, up,
                   STORE(r + j, LOAD(r + j) - moved_up * LOAD(row_up + j)
                                    - moved_down * LOAD(row_down + j)),
                   LOAD(r + j) + LOAD(rise + j));
        if (step == max_steps || !isfinite(rate))
            return step;
        row_up = NAME(row)(p, up);
        const real own = diagonal[up];
        vec widest = ALL(0);
#define SLOPE (rate - (LOAD(r + j) + LOAD(fall + j)))
        SLT_ARGMAX(n, gain, down, widest = NAME(max)(SLOPE, widest),
                   NAME(gain)(SLOPE, own + LOAD(diagonal + j) - 2 * LOAD(row_up + j)));
#undef SLOPE
        if (!(NAME(largest)(widest) > p->tol && gain > 0))
            return step;
        row_down = NAME(row)(p, down);
        const double ceiling = NAME(ceiling)(p, up), floor = NAME(floor)(p, down);
        const double curvature = own + diagonal[down] - 2 * row_up[down];
        double length = (rate - (r[down] + fall[down])) / (curvature > TINY ? curvature : TINY);
        length *= 1 + NAME(overshoot)(p, row_up[down], own + diagonal[down]);
        length = SLT_LESSER(length, ceiling - p->coef[up]);
        length = SLT_LESSER(length, p->coef[down] - floor);
        moved_up = NAME(move)(p, up, length, ceiling);
        moved_down = NAME(move)(p, down, -length, floor);
        if (moved_up == 0 && moved_down == 0)
            return step;
    }
}

/* Greedy coordinate descent, for the problem without an intercept. */
static TARGET int64_t NAME(single_steps)(NAME(problem) *p, int64_t max_steps)
{
    real *__restrict r = p->residual;
    const real *rise = p->rise, *fall = p->fall, *row = p->diagonal;
    const ptrdiff_t n = p->n;
    real moved = 0, slope;
    for (int64_t step = 0;; step++) {
        ptrdiff_t i;
        SLT_ARGMAX(n, slope, i, STORE(r + j, LOAD(r + j) - moved * LOAD(row + j)),
                   NAME(max)(LOAD(r + j) + LOAD(rise + j), -(LOAD(r + j) + LOAD(fall + j))));
        if (step == max_steps || !(2 * slope > p->tol))
            return step;
        row = NAME(row)(p, i);
        const double length = slope / (p->diagonal[i] > TINY ? (double)p->diagonal[i] : TINY);
        moved = r[i] + rise[i] > 0 ? NAME(move)(p, i, length, NAME(ceiling)(p, i))
                                   : NAME(move)(p, i, -length, NAME(floor)(p, i));
        if (moved == 0)
            return step;
    }
}

INLINE int64_t NAME(steps)(NAME(problem) *p, int has_intercept, int64_t max_steps)
{
    return has_intercept ? NAME(pair_steps)(p, max_steps) : NAME(single_steps)(p, max_steps);
}

/* Optimises the point's rows, whose padded Gram matrix is block, and writes their new coef. */
static TARGET int64_t NAME(smo)(const slt_point *point, const ptrdiff_t *rows, ptrdiff_t count,
                                const void *block, ptrdiff_t stride, double tol, int64_t max_steps,
                                double *work, double *coef)
{
    NAME(problem) p = NAME(set_up)(point, rows, count, tol, work);
    for (ptrdiff_t i = 0; i < p.n; i++)
        p.gram[i] = (const real *)block + (i < count ? i : 0) * stride;
    for (ptrdiff_t i = 0; i < count; i++) {
        p.residual[i] = point->residual[rows[i]];
        p.diagonal[i] = p.gram[i][i];
    }
    const int64_t n_steps = NAME(steps)(&p, point->has_intercept, max_steps);
    memcpy(coef, p.coef, count * sizeof(double));
    return n_steps;
}
