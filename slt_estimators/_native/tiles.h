/* Kernel values between a panel of rows, one to each lane, and a few other rows.
 *
 * A panel is stored feature by feature, so that a feature of another row meets a whole vector of
 * it. The sums stay in registers, and become kernel values while they are in the nearest cache.
 */

/* The vectors for which SLT_GROUP rows' sums fit the registers. */
#undef SIDE_BY_SIDE
#define SIDE_BY_SIDE (VEC_BYTES == 64 ? 4 : 2)

/* A panel starts with its rows' squared norms. Sparse rows have a line of zeros next, and then a
 * line for each column that is in use, which slot numbers from 1. */
INLINE ptrdiff_t NAME(dense_panel_size)(const slt_rows *rows)
{
    return (rows->width + 1) * PANEL;
}

/* Packs the rows index[0..count), or without an index those from first on. */
static TARGET void NAME(pack_dense)(const slt_rows *rows, const ptrdiff_t *index, ptrdiff_t first,
                                    ptrdiff_t count, real *panel)
{
    if (count < PANEL)
        memset(panel, 0, NAME(dense_panel_size)(rows) * sizeof(real));
    for (ptrdiff_t start = 0; start < rows->width || !start; start += 64) {
        const ptrdiff_t stop = start + 64 < rows->width ? start + 64 : rows->width;
        for (ptrdiff_t lane = 0; lane < count; lane++) {
            const ptrdiff_t row = index ? index[first + lane] : first + lane;
            const real *values = (const real *)rows->values + row * rows->width;
            panel[lane] = ((const real *)rows->norms)[row];
            for (ptrdiff_t k = start; k < stop; k++)
                panel[(k + 1) * PANEL + lane] = values[k];
        }
    }
}

static TARGET void NAME(pack_sparse)(const slt_rows *rows, ptrdiff_t first, ptrdiff_t count,
                                     real *panel, int32_t *slot)
{
    real *lines = panel + PANEL;
    int32_t n_used = 0;
    memset(panel, 0, 2 * SLT_PANEL_BYTES);
    for (ptrdiff_t lane = 0; lane < count; lane++) {
        panel[lane] = ((const real *)rows->norms)[first + lane];
        for (int64_t k = rows->starts[first + lane]; k < rows->starts[first + lane + 1]; k++) {
            int32_t *line = slot + rows->columns[k];
            if (!*line) {
                *line = ++n_used;
                UNROLLED for (int v = 0; v < PANEL; v += LANES)
                    STORE(lines + (ptrdiff_t)n_used * PANEL + v, ALL(0));
            }
            lines[(ptrdiff_t)*line * PANEL + lane] = ((const real *)rows->values)[k];
        }
    }
}

INLINE void NAME(clear_slots)(const slt_rows *rows, ptrdiff_t first, ptrdiff_t count, int32_t *slot)
{
    for (int64_t k = rows->starts[first]; k < rows->starts[first + count]; k++)
        slot[rows->columns[k]] = 0;
}

/* out[r][lane] = sum over k of the metric's term for rows[r][k * step] and lines[k][lane]. */
INLINE void NAME(sum_terms)(int metric, int n_rows, const real *const *rows, ptrdiff_t step,
                            const real *lines, ptrdiff_t depth, real *out)
{
    for (int start = 0; start < PANEL; start += SIDE_BY_SIDE * LANES) {
        vec sum[SLT_GROUP][SIDE_BY_SIDE];
        UNROLLED for (int r = 0; r < n_rows; r++)
            UNROLLED for (int v = 0; v < SIDE_BY_SIDE; v++)
                sum[r][v] = ALL(0);
        for (ptrdiff_t k = 0; k < depth; k++) {
            vec line[SIDE_BY_SIDE];
            UNROLLED for (int v = 0; v < SIDE_BY_SIDE; v++)
                line[v] = LOAD(lines + k * PANEL + start + v * LANES);
            UNROLLED for (int r = 0; r < n_rows; r++) {
                const vec x = ALL(rows[r][k * step]);
                UNROLLED for (int v = 0; v < SIDE_BY_SIDE; v++) {
                    if (metric == SLT_SQUARED)
                        sum[r][v] += (x - line[v]) * (x - line[v]);
                    else if (metric == SLT_ABSOLUTE)
                        sum[r][v] += NAME(abs)(x - line[v]);
                    else
                        sum[r][v] += x * line[v];
                }
            }
        }
        UNROLLED for (int r = 0; r < n_rows; r++)
            UNROLLED for (int v = 0; v < SIDE_BY_SIDE; v++)
                STORE(out + r * PANEL + start + v * LANES, sum[r][v]);
    }
}

/* sum_terms for one row, or else for a whole group, whose last pointers may repeat. */
static TARGET void NAME(dense_sums)(int metric, int n_rows, const real *const *rows,
                                    const real *lines, ptrdiff_t depth, real *out)
{
#define FOR_METRIC(which)                                                                         \
    (n_rows == 1 ? NAME(sum_terms)(which, 1, rows, 1, lines, depth, out)                          \
                 : NAME(sum_terms)(which, SLT_GROUP, rows, 1, lines, depth, out))
    if (metric == SLT_SQUARED)
        FOR_METRIC(SLT_SQUARED);
    else if (metric == SLT_ABSOLUTE)
        FOR_METRIC(SLT_ABSOLUTE);
    else
        FOR_METRIC(SLT_DOT);
#undef FOR_METRIC
}

/* out[lane] = the sum of the penalties of the columns k in which row[k] and lines[k][lane] differ. */
INLINE void NAME(mismatches)(const slt_factor *factor, const real *row, const real *lines, real *out)
{
    vec sum[PANEL / LANES] = {ALL(0)};
    for (ptrdiff_t k = 0; k < factor->width; k++) {
        const vec code = ALL(row[k]), penalty = ALL((real)factor->penalties[k]);
        UNROLLED for (int v = 0; v < PANEL / LANES; v++)
            sum[v] += PICK(code != LOAD(lines + k * PANEL + v * LANES), penalty, ALL(0));
    }
    UNROLLED for (int v = 0; v < PANEL / LANES; v++)
        STORE(out + v * LANES, sum[v]);
}

INLINE void NAME(sparse_dots)(const slt_rows *rows, ptrdiff_t row, const real *lines,
                              const int32_t *slot, real *out)
{
    vec sum[PANEL / LANES] = {ALL(0)};
    for (int64_t k = rows->starts[row]; k < rows->starts[row + 1]; k++) {
        const real *line = lines + (ptrdiff_t)slot[rows->columns[k]] * PANEL;
        UNROLLED for (int v = 0; v < PANEL / LANES; v++)
            sum[v] += LOAD(line + v * LANES) * ((const real *)rows->values)[k];
    }
    UNROLLED for (int v = 0; v < PANEL / LANES; v++)
        STORE(out + v * LANES, sum[v]);
}

/* Sets raw to the factor's inner products or distances, for n_rows rows from first on. */
INLINE void NAME(measure)(const slt_factor *factor, const real *panel, const int32_t *slot,
                          const slt_rows *rows, ptrdiff_t first, int n_rows, real *raw)
{
    if (rows->starts) {
        for (int r = 0; r < n_rows; r++)
            NAME(sparse_dots)(rows, first + r, panel + PANEL, slot, raw + r * PANEL);
    } else {
        const real *group[SLT_GROUP];
        for (int r = 0; r < SLT_GROUP; r++) {
            const ptrdiff_t row = first + (r < n_rows ? r : 0);
            group[r] = (const real *)rows->values + row * rows->width + factor->first;
        }
        const real *lines = panel + (factor->first + 1) * PANEL;
        if (factor->metric == SLT_UNEQUAL)
            for (int r = 0; r < n_rows; r++)
                NAME(mismatches)(factor, group[r], lines, raw + r * PANEL);
        else
            NAME(dense_sums)(factor->metric, n_rows, group, lines, factor->width, raw);
    }
    for (int r = 0; r < n_rows && factor->metric == SLT_EXPANDED; r++) {
        const real norm = ((const real *)rows->norms)[first + r];
        UNROLLED for (int v = 0; v < PANEL; v += LANES) {
            real *dot = raw + r * PANEL + v;
            STORE(dot, NAME(max)(ALL(0), LOAD(panel + v) + norm - 2 * LOAD(dot)));
        }
    }
}

INLINE vec NAME(shape)(int shape, int degree, real gamma, real coef0, vec raw)
{
    if (shape == SLT_LINEAR)
        return raw;
    if (shape == SLT_EXP)
        return NAME(exp)(raw * -gamma);
    if (shape == SLT_MATERN) { /* degree is that of the polynomial: nu - 1/2 */
        const vec z = -NAME(max)(ALL(-1e4), -NAME(sqrt)(raw * gamma));
        const real linear = degree > 0, quadratic = degree > 1 ? (real)1 / 3 : 0;
        return NAME(exp)(-z) * ((z * quadratic + linear) * z + 1);
    }
    vec x = raw * gamma + coef0;
    if (shape == SLT_SIGMOID) {
        const vec e = NAME(exp)(-2 * NAME(abs)(x));
        return PICK(x < 0, e - 1, 1 - e) / (1 + e);
    }
    vec power = ALL(1);
    for (; degree; degree >>= 1, x *= x)
        if (degree & 1)
            power *= x;
    return power;
}

INLINE void NAME(shape_rows_as)(int shape, const slt_factor *factor, const real *raw, int n_rows,
                                real *out, ptrdiff_t stride)
{
    const real gamma = factor->gamma, coef0 = factor->coef0;
    const int degree = factor->degree;
    for (int r = 0; r < n_rows; r++)
        PARTLY_UNROLLED for (int v = 0; v < PANEL; v += LANES)
            STORE(out + r * stride + v,
                  NAME(shape)(shape, degree, gamma, coef0, LOAD(raw + r * PANEL + v)));
}

static TARGET void NAME(shape_rows)(const slt_factor *factor, const real *raw, int n_rows,
                                    real *out, ptrdiff_t stride)
{
    switch (factor->shape) {
    case SLT_LINEAR: NAME(shape_rows_as)(SLT_LINEAR, factor, raw, n_rows, out, stride); break;
    case SLT_POLY: NAME(shape_rows_as)(SLT_POLY, factor, raw, n_rows, out, stride); break;
    case SLT_SIGMOID: NAME(shape_rows_as)(SLT_SIGMOID, factor, raw, n_rows, out, stride); break;
    case SLT_EXP: NAME(shape_rows_as)(SLT_EXP, factor, raw, n_rows, out, stride); break;
    case SLT_MATERN: NAME(shape_rows_as)(SLT_MATERN, factor, raw, n_rows, out, stride); break;
    }
}

/* Writes a whole panel's kernel values for each of n_rows <= SLT_GROUP rows, from first on. */
static TARGET void NAME(tile)(const slt_kernel *kernel, const real *panel, const int32_t *slot,
                              const slt_rows *rows, ptrdiff_t first, int n_rows, real *out,
                              ptrdiff_t stride)
{
    real raw[SLT_GROUP * PANEL] ALIGNED;
    const slt_factor *factors = kernel->factors;
    if (kernel->n_factors == 1 && factors->weight == 1) {
        NAME(measure)(factors, panel, slot, rows, first, n_rows, raw);
        NAME(shape_rows)(factors, raw, n_rows, out, stride);
        return;
    }
    real values[2 * SLT_GROUP * PANEL] ALIGNED, *term = values + SLT_GROUP * PANEL;
    int n_terms = 0;
    for (int f = 0; f < kernel->n_factors; f++) {
        const slt_factor *factor = factors + f;
        const int has_same_raw = f && !factor->penalties && factor->metric == factor[-1].metric
                                 && factor->first == factor[-1].first
                                 && factor->width == factor[-1].width;
        const int ends_term = f + 1 == kernel->n_factors || factor[1].starts_term;
        const real weight = factor->weight;
        if (!has_same_raw)
            NAME(measure)(factor, panel, slot, rows, first, n_rows, raw);
        NAME(shape_rows)(factor, raw, n_rows, values, PANEL);
        for (int r = 0; r < n_rows; r++)
            for (int v = 0; v < PANEL; v += LANES) {
                const int at = r * PANEL + v;
                real *sum = out + r * stride + v;
                vec product = LOAD(values + at) * weight;
                if (!factor->starts_term)
                    product = LOAD(values + at) * LOAD(term + at);
                if (!ends_term)
                    STORE(term + at, product);
                else if (n_terms)
                    STORE(sum, LOAD(sum) + product);
                else
                    STORE(sum, product);
            }
        n_terms += ends_term;
    }
}
