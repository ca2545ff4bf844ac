/* A dual problem that is solved whole, with each Gram row fetched when SMO first needs it. */

typedef struct {
    const slt_source *source;
    const ptrdiff_t *rows; /* the problem's rows, in the source */
    ptrdiff_t count;
    const ptrdiff_t *run_ends; /* if set, where each run of consecutive rows ends */
    const real *panels;
    real *next_free;
} NAME(row_cache);

static TARGET const real *NAME(fetch_row)(NAME(problem) *p, ptrdiff_t i)
{
    NAME(row_cache) *cache = p->context;
    const slt_source *source = cache->source;
    const ptrdiff_t *rows = cache->rows;
    const ptrdiff_t row = rows[i < cache->count ? i : 0];
    real *out = cache->next_free;
    cache->next_free += p->n;
    if (!source->matrix) {
        const ptrdiff_t panel_size = NAME(dense_panel_size)(source->points);
        for (ptrdiff_t j = 0; j < p->n; j += PANEL)
            NAME(tile)(source->kernel, cache->panels + j / PANEL * panel_size, NULL, source->points,
                       row, 1, out + j, 0);
    } else if (cache->run_ends) {
        const double *stored = source->matrix + row * source->stride;
        for (ptrdiff_t j = 0, run = 0; j < cache->count; j = cache->run_ends[run++])
            memcpy(out + j, stored + rows[j], (cache->run_ends[run] - j) * sizeof(real));
    } else {
        const double *stored = source->matrix + row * source->stride;
        for (ptrdiff_t j = 0; j < cache->count; j++)
            out[j] = stored[rows[j]];
    }
    memset(out + cache->count, 0, (p->n - cache->count) * sizeof(real));
    return out;
}

/* Returns whether the rows come in runs that are long enough to copy whole, and notes their ends. */
INLINE int NAME(find_runs)(const ptrdiff_t *rows, ptrdiff_t count, ptrdiff_t *ends)
{
    ptrdiff_t n_runs = 0;
    for (ptrdiff_t j = 1; j <= count; j++)
        if (j == count || rows[j] != rows[j - 1] + 1)
            ends[n_runs++] = j;
    return 8 * n_runs <= count;
}

/* Shrinking is tried only on a problem of at least this many rows. */
#define SLT_FEWEST_SHRUNK_ROWS 512
/* It is tried after each burst of steps. A burst has one step for every this many rows. */
#define SLT_ROWS_PER_BURST_STEP 16
/* The rows that can move are then solved until their violation is this share of what it was. */
#define SLT_SHRUNK_GAIN 0.02

/* Lists the rows that can still move, and returns their count. Sets *violation to the KKT one. */
INLINE ptrdiff_t NAME(find_movable)(const NAME(problem) *p, ptrdiff_t count, int has_intercept,
                                    ptrdiff_t *movable, double *violation)
{
    double top = -INFINITY, bottom = INFINITY;
    for (ptrdiff_t i = 0; i < count; i++) {
        top = SLT_GREATER(top, p->residual[i] + p->rise[i]);
        bottom = SLT_LESSER(bottom, p->residual[i] + p->fall[i]);
    }
    if (!has_intercept) {
        bottom = SLT_LESSER(bottom, -top);
        top = -bottom;
    }
    ptrdiff_t n_movable = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        movable[n_movable] = i;
        n_movable += p->residual[i] + p->rise[i] >= bottom || p->residual[i] + p->fall[i] <= top;
    }
    *violation = top - bottom;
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
    NAME(problem) *whole;
    const ptrdiff_t *rows; /* the shrunk problem's rows, in the whole one */
    ptrdiff_t count;
    real *next_free;
} NAME(shrunk_cache);

static TARGET const real *NAME(fetch_shrunk_row)(NAME(problem) *p, ptrdiff_t i)
{
    NAME(shrunk_cache) *cache = p->context;
    const real *whole = NAME(row)(cache->whole, cache->rows[i < cache->count ? i : 0]);
    real *out = cache->next_free;
    cache->next_free += p->n;
    for (ptrdiff_t j = 0; j < cache->count; j++)
        out[j] = whole[cache->rows[j]];
    memset(out + cache->count, 0, (p->n - cache->count) * sizeof(real));
    return out;
}

/* Takes steps on some of p's rows, whose steps are quicker, and then brings p up to date. */
INLINE int64_t NAME(shrunk_steps)(NAME(problem) *p, int has_intercept, const ptrdiff_t *rows,
                                  ptrdiff_t count, double tol, int64_t max_steps, double *spare)
{
    const slt_point whole = {p->n, p->coef, NULL, p->lower, p->upper, p->epsilon, 0};
    NAME(problem) part = NAME(set_up)(&whole, rows, count, tol, spare);
    NAME(shrunk_cache) cache = {p, rows, count, (real *)(spare + SLT_WORK_ARRAYS * part.n)};
    part.fetch = NAME(fetch_shrunk_row);
    part.context = &cache;
    for (ptrdiff_t i = 0; i < count; i++) {
        part.residual[i] = p->residual[rows[i]];
        part.diagonal[i] = p->diagonal[rows[i]];
    }
    const int64_t n_steps = NAME(steps)(&part, has_intercept, max_steps);
    for (ptrdiff_t i = 0; i < count; i++)
        if (part.coef[i] != p->coef[rows[i]]) {
            NAME(subtract_row)(p, rows[i], part.coef[i] - p->coef[rows[i]]);
            p->coef[rows[i]] = part.coef[i];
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
