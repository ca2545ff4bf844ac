/* A dual problem that is solved whole, with each Gram row fetched when SMO first needs it. */

typedef struct {
    const slt_source *source;
    const ptrdiff_t *rows; /* the problem's rows, in the source */
    ptrdiff_t count;
    const ptrdiff_t *run_ends; /* if set, where each run of consecutive rows ends */
    const real *panels;
    real *next_free;
} NAME(row_cache);

/* Returns room for a Gram row, with zeros in its padding. */
INLINE real *NAME(new_row)(const NAME(problem) *p, real **next_free)
{
    real *row = *next_free;
    *next_free += p->n;
    UNROLLED for (int v = 0; v < PANEL; v += LANES)
        STORE(row + p->n - PANEL + v, ALL(0));
    return row;
}

static TARGET const real *NAME(fetch_row)(NAME(problem) *p, ptrdiff_t i)
{
    NAME(row_cache) *cache = p->context;
    const slt_source *source = cache->source;
    const ptrdiff_t *rows = cache->rows;
    const ptrdiff_t row = rows[i < cache->count ? i : 0];
    /* A problem on all of a stored matrix's rows, in their order, reads them where they are. The
     * padding then holds the start of later rows, which no coefficient that can move ever meets. */
    const int is_in_place = cache->run_ends && cache->run_ends[0] == source->stride;
    if (is_in_place && row * source->stride + p->n <= source->size)
        return (const real *)(source->matrix + row * source->stride);
    real *out = NAME(new_row)(p, &cache->next_free);
    if (!source->matrix) {
        const ptrdiff_t panel_size = NAME(dense_panel_size)(source->points);
        for (ptrdiff_t j = 0; j < p->n; j += PANEL)
            NAME(tile)(source->kernel, cache->panels + j / PANEL * panel_size, NULL, source->points,
                       row, 1, out + j, 0);
        memset(out + cache->count, 0, (p->n - cache->count) * sizeof(real));
    } else if (cache->run_ends) {
        const double *stored = source->matrix + row * source->stride;
        for (ptrdiff_t j = 0, run = 0; j < cache->count; j = cache->run_ends[run++])
            memcpy(out + j, stored + rows[j], (cache->run_ends[run] - j) * sizeof(real));
    } else {
        const double *stored = source->matrix + row * source->stride;
        /* The row is seldom in the CPU's cache. So ask for its lines together, not one by one. */
        for (ptrdiff_t j = 0; j < cache->count; j += 4)
            PREFETCH(stored + rows[j]);
        for (ptrdiff_t j = 0; j < cache->count; j++)
            out[j] = stored[rows[j]];
    }
    return out;
}

/* A call of memcpy repays itself on runs of about this many numbers. */
#define SLT_SHORTEST_RUN 16

/* Returns whether the rows come in runs that are long enough to copy whole, and notes their ends. */
INLINE int NAME(find_runs)(const ptrdiff_t *rows, ptrdiff_t count, ptrdiff_t *ends)
{
    ptrdiff_t n_runs = 0;
    for (ptrdiff_t j = 1; j <= count; j++)
        if (j == count || rows[j] != rows[j - 1] + 1)
            ends[n_runs++] = j;
    return SLT_SHORTEST_RUN * n_runs <= count;
}

/* Shrinking is tried only on a problem of at least this many rows. */
#define SLT_FEWEST_SHRUNK_ROWS 256
/* It is tried after each burst of steps. A burst has one step for every this many rows. */
#define SLT_ROWS_PER_BURST_STEP 16
/* The rows that can move are then solved until their violation is this share of what it was. */
#define SLT_SHRUNK_GAIN 0.02
/* They are solved in floats if that tolerance is this many times a float's rounding error, in the
 * residual and in one row's term of it. */
#define SLT_ROOM_OVER_ROUNDING 20
/* Their residual and their K(x, x) must also be within this factor of 1, to be safe to square. */
#define SLT_FLOAT_RANGE 1e6

/* Lists the rows that can still move, and returns their count. Sets *violation to the KKT one. */
INLINE ptrdiff_t NAME(find_movable)(const NAME(problem) *p, ptrdiff_t count, int has_intercept,
                                    ptrdiff_t *movable, double *violation)
{
    vec gains = ALL(-INFINITY), savings = ALL(-INFINITY);
    for (ptrdiff_t j = 0; j < p->n; j += LANES) {
        gains = NAME(max)(LOAD(p->residual + j) + LOAD(p->rise + j), gains);
        savings = NAME(max)(-(LOAD(p->residual + j) + LOAD(p->fall + j)), savings);
    }
    real top = NAME(largest)(gains), bottom = -NAME(largest)(savings);
    if (!has_intercept) {
        bottom = SLT_LESSER(bottom, -top);
        top = -bottom;
    }
    ptrdiff_t n_movable = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        movable[n_movable] = i;
        n_movable += (p->residual[i] + p->rise[i] >= bottom) | (p->residual[i] + p->fall[i] <= top);
    }
    *violation = (double)top - bottom;
    return n_movable;
}

/* Subtracts weight times Gram row i from the residual. */
INLINE void NAME(subtract_row)(NAME(problem) *p, ptrdiff_t i, real weight)
{
    const real *row = NAME(row)(p, i);
    for (ptrdiff_t j = 0; j < p->n; j += LANES)
        STORE(p->residual + j, LOAD(p->residual + j) - weight * LOAD(row + j));
}

typedef struct {
    const slt_whole *whole;
    const ptrdiff_t *rows; /* the shrunk problem's rows, in the whole one */
    ptrdiff_t count;
    real *next_free;
} NAME(shrunk_cache);

/* Copies the shrunk problem's entries of one of the whole problem's arrays. */
INLINE void NAME(pick)(const NAME(shrunk_cache) *cache, const void *from, real *out)
{
    if (cache->whole->is_double)
        for (ptrdiff_t j = 0; j < cache->count; j++)
            out[j] = (real)((const double *)from)[cache->rows[j]];
    else
        for (ptrdiff_t j = 0; j < cache->count; j++)
            out[j] = ((const float *)from)[cache->rows[j]];
}

static TARGET const real *NAME(fetch_shrunk_row)(NAME(problem) *p, ptrdiff_t i)
{
    NAME(shrunk_cache) *cache = p->context;
    const slt_whole *whole = cache->whole;
    real *out = NAME(new_row)(p, &cache->next_free);
    NAME(pick)(cache, whole->row(whole->problem, cache->rows[i < cache->count ? i : 0]), out);
    return out;
}

/* Takes steps on some rows of a problem. Their new coefficients are the first numbers of spare. */
static TARGET int64_t NAME(solve_part)(const slt_whole *whole, const ptrdiff_t *rows,
                                       ptrdiff_t count, double tol, int64_t max_steps, double *spare)
{
    NAME(problem) part = NAME(set_up)(&whole->point, rows, count, tol, spare);
    NAME(shrunk_cache) cache = {whole, rows, count, (real *)(spare + SLT_WORK_ARRAYS * part.n)};
    part.fetch = NAME(fetch_shrunk_row);
    part.context = &cache;
    NAME(pick)(&cache, whole->residual, part.residual);
    NAME(pick)(&cache, whole->diagonal, part.diagonal);
    return NAME(steps)(&part, whole->point.has_intercept, max_steps);
}

static TARGET const void *NAME(row_of_whole)(void *problem, ptrdiff_t i)
{
    return NAME(row)(problem, i);
}

INLINE int NAME(suits_floats)(const NAME(problem) *p, const ptrdiff_t *rows, ptrdiff_t count,
                              double tol)
{
    double residual = 0, diagonal = 0, box = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        residual = SLT_GREATER(residual, fabs(p->residual[rows[i]]));
        diagonal = SLT_GREATER(diagonal, fabs(p->diagonal[rows[i]]));
        box = SLT_GREATER(box, p->upper[rows[i]] - p->lower[rows[i]]);
    }
    const double error = FLT_EPSILON * SLT_GREATER(residual, box * diagonal);
    return tol > SLT_ROOM_OVER_ROUNDING * error && SLT_GREATER(residual, diagonal) < SLT_FLOAT_RANGE
           && SLT_LESSER(residual, diagonal) > 1 / SLT_FLOAT_RANGE;
}

/* Takes steps on some of p's rows, whose steps are quicker, and then brings p up to date. They may
 * be taken in floats, since p's residual is updated from its own rows, and decides when to stop. */
INLINE int64_t NAME(shrunk_steps)(NAME(problem) *p, int has_intercept, const ptrdiff_t *rows,
                                  ptrdiff_t count, double tol, int64_t max_steps, double *spare)
{
    const slt_whole whole = {{p->n, p->coef, NULL, p->lower, p->upper, p->epsilon, has_intercept},
                             REAL_BITS == 64, p->residual, p->diagonal, p, NAME(row_of_whole)};
    const int64_t n_steps =
        REAL_BITS == 64 && NAME(suits_floats)(p, rows, count, tol)
            ? SLT_NAME(solve_part, VEC_BYTES, 32)(&whole, rows, count, tol, max_steps, spare)
            : NAME(solve_part)(&whole, rows, count, tol, max_steps, spare);
    for (ptrdiff_t i = 0; i < count; i++)
        if (spare[i] != p->coef[rows[i]]) {
            NAME(subtract_row)(p, rows[i], spare[i] - p->coef[rows[i]]);
            p->coef[rows[i]] = spare[i];
            NAME(set_rates)(p, rows[i]);
        }
    return n_steps;
}

/* SMO that turns to the rows that can move, whenever they are at most half of all. Without spare
 * room it never does. */
INLINE int64_t NAME(shrinking_steps)(NAME(problem) *p, ptrdiff_t count, int has_intercept,
                                     int64_t max_steps, double *spare)
{
    if (!spare || count < SLT_FEWEST_SHRUNK_ROWS)
        return NAME(steps)(p, has_intercept, max_steps);
    ptrdiff_t *movable = (ptrdiff_t *)spare;
    for (int64_t n_steps = 0;;) {
        const int64_t burst = SLT_LESSER(count / SLT_ROWS_PER_BURST_STEP, max_steps - n_steps);
        const int64_t taken = NAME(steps)(p, has_intercept, burst);
        n_steps += taken;
        if (taken < burst || n_steps == max_steps)
            return n_steps;
        double violation;
        const ptrdiff_t n_movable = NAME(find_movable)(p, count, has_intercept, movable, &violation);
        const double tol = SLT_GREATER(p->tol, SLT_SHRUNK_GAIN * violation);
        if (violation > tol && 2 * n_movable <= count)
            n_steps += NAME(shrunk_steps)(p, has_intercept, movable, n_movable, tol,
                                          max_steps - n_steps, spare + p->n);
    }
}

/* Improves point->coef, and writes the true residual. point->residual lacks the terms of the
 * coefficients in pending. */
static TARGET int64_t NAME(solve_small)(const slt_point *point, double *residual,
                                        const double *pending, const slt_source *source,
                                        const ptrdiff_t *rows, double tol, int64_t max_steps,
                                        const slt_room *room)
{
    const ptrdiff_t count = point->n;
    real *panels = room->panels;
    NAME(problem) p = NAME(set_up)(point, NULL, count, tol, room->work);
    NAME(row_cache) cache = {source, rows, count, NULL, panels, room->store};
    ptrdiff_t *run_ends = (ptrdiff_t *)(room->work + 8 * p.n);
    p.fetch = NAME(fetch_row);
    p.context = &cache;
    if (REAL_BITS == 64 && source->matrix && NAME(find_runs)(rows, count, run_ends))
        cache.run_ends = run_ends;
    for (ptrdiff_t j = 0; j < count && !source->matrix; j += PANEL)
        NAME(pack_dense)(source->points, rows, j, SLT_LESSER(PANEL, count - j),
                         panels + j / PANEL * NAME(dense_panel_size)(source->points));

    for (ptrdiff_t i = 0; i < count; i++) {
        p.residual[i] = point->residual[i];
        p.diagonal[i] = source->diagonal[rows[i]];
    }
    for (ptrdiff_t i = 0; i < count; i++)
        if (pending[i] != 0)
            NAME(subtract_row)(&p, i, pending[i]);
    const int64_t n_steps =
        NAME(shrinking_steps)(&p, count, point->has_intercept, max_steps, room->spare);
    memcpy(point->coef, p.coef, count * sizeof(double));
    for (ptrdiff_t i = 0; i < count; i++)
        residual[i] = p.residual[i];
    return n_steps;
}
