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
        const real *stored = source->matrix + row * source->stride;
        for (ptrdiff_t j = 0, run = 0; j < cache->count; j = cache->run_ends[run++])
            memcpy(out + j, stored + rows[j], (cache->run_ends[run] - j) * sizeof(real));
    } else {
        const real *stored = source->matrix + row * source->stride;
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

/* Improves point->coef, for a point whose residual is the target, and writes the true residual.
 * store has room for a padded Gram matrix, and panels for the rows if they are to be computed. */
static TARGET int64_t NAME(solve_small)(const slt_point *point, double *residual,
                                        const slt_source *source, const ptrdiff_t *rows, double tol,
                                        int64_t max_steps, double *work, double *store,
                                        double *panels)
{
    const ptrdiff_t count = point->n;
    NAME(problem) p = NAME(set_up)(point, NULL, count, tol, work);
    NAME(row_cache) cache = {source, rows, count, NULL, panels, store};
    ptrdiff_t *run_ends = (ptrdiff_t *)(work + 8 * p.n);
    p.fetch = NAME(fetch_row);
    p.context = &cache;
    if (source->matrix && NAME(find_runs)(rows, count, run_ends))
        cache.run_ends = run_ends;
    for (ptrdiff_t j = 0; j < count && !source->matrix; j += PANEL)
        NAME(pack_dense)(source->points, rows, j, SLT_LESSER(PANEL, count - j),
                         panels + j / PANEL * NAME(dense_panel_size)(source->points));

    for (ptrdiff_t i = 0; i < count; i++) {
        p.diagonal[i] = source->diagonal[rows[i]];
        if (p.coef[i] != 0) {
            const real *row = NAME(row)(&p, i);
            for (ptrdiff_t j = 0; j < p.n; j += LANES)
                STORE(p.residual + j, LOAD(p.residual + j) - p.coef[i] * LOAD(row + j));
        }
    }
    const int64_t n_steps = NAME(steps)(&p, point->has_intercept, max_steps);
    memcpy(point->coef, p.coef, count * sizeof(double));
    memcpy(residual, p.residual, count * sizeof(double));
    return n_steps;
}
