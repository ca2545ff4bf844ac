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

INLINE const real *NAME(dense_row)(const slt_rows *rows, ptrdiff_t row)
{
    return (const real *)rows->values + slt_place(rows, row) * rows->width;
}

/* Copies the features from start to stop of four rows to four lanes of the lines. */
INLINE void NAME(pack_four)(const real *const rows[4], ptrdiff_t start, ptrdiff_t stop, real *lines)
{
    ptrdiff_t k = start;
#if SLT_HAS_X86 && REAL_BITS == 32
    for (; k + 4 <= stop; k += 4) {
        __m128 square[4];
        UNROLLED for (int r = 0; r < 4; r++)
            square[r] = _mm_loadu_ps(rows[r] + k);
        _MM_TRANSPOSE4_PS(square[0], square[1], square[2], square[3]);
        UNROLLED for (int r = 0; r < 4; r++)
            _mm_storeu_ps(lines + (k + r) * PANEL, square[r]);
    }
#endif
    for (; k < stop; k++) {
        const real line[4] = {rows[0][k], rows[1][k], rows[2][k], rows[3][k]};
        memcpy(lines + k * PANEL, line, sizeof line);
    }
}

/* Packs the rows index[0..count), or without an index those from first on. The lanes after them
 * hold the last row again, or zeros. */
static TARGET void NAME(pack_dense)(const slt_rows *rows, const ptrdiff_t *index, ptrdiff_t first,
                                    ptrdiff_t count, real *panel)
{
    if (count < PANEL)
        memset(panel, 0, NAME(dense_panel_size)(rows) * sizeof(real));
    for (ptrdiff_t start = 0; start < rows->width || !start; start += 64)
        for (ptrdiff_t lane = 0; lane < count; lane += 4) {
            const real *four[4];
            for (int r = 0; r < 4; r++) {
                const ptrdiff_t at = first + SLT_LESSER(lane + r, count - 1);
                const ptrdiff_t row = index ? index[at] : at;
                four[r] = NAME(dense_row)(rows, row);
                panel[lane + r] = ((const real *)rows->norms)[row];
            }
            NAME(pack_four)(four, start, SLT_LESSER(start + 64, rows->width), panel + PANEL + lane);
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
        const int64_t *entries = rows->starts + slt_place(rows, first + lane);
        for (int64_t k = entries[0]; k < entries[1]; k++) {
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
    for (ptrdiff_t row = first; row < first + count; row++) {
        const int64_t *entries = rows->starts + slt_place(rows, row);
        for (int64_t k = entries[0]; k < entries[1]; k++)
            slot[rows->columns[k]] = 0;
    }
}

/* out[r][lane] = sum over k of the metric's term for rows[r][k * step] and lines[k][lane].
 * Floats are added up SLT_RUN at a time, which keeps the rounding error of wide rows small. */
INLINE void NAME(sum_terms)(int metric, int n_rows, const real *const *rows, ptrdiff_t step,
                            const real *lines, ptrdiff_t depth, real *out)
{
    const int n_vectors = n_rows == 1 ? ABREAST : SIDE_BY_SIDE;
    const ptrdiff_t run = REAL_BITS == 32 ? SLT_RUN : depth + 1;
    for (ptrdiff_t first = 0; first < depth || !first; first += run)
        for (int start = 0; start < PANEL; start += n_vectors * LANES) {
            vec sum[SLT_GROUP * SIDE_BY_SIDE];
            UNROLLED for (int r = 0; r < n_rows; r++)
                UNROLLED for (int v = 0; v < n_vectors; v++)
                    sum[r * n_vectors + v] = ALL(0);
            for (ptrdiff_t k = first; k < SLT_LESSER(first + run, depth); k++) {
                vec line[ABREAST];
                UNROLLED for (int v = 0; v < n_vectors; v++)
                    line[v] = LOAD(lines + k * PANEL + start + v * LANES);
                UNROLLED for (int r = 0; r < n_rows; r++) {
                    const vec x = ALL(rows[r][k * step]);
                    UNROLLED for (int v = 0; v < n_vectors; v++) {
                        if (metric == SLT_SQUARED)
                            sum[r * n_vectors + v] += (x - line[v]) * (x - line[v]);
                        else if (metric == SLT_ABSOLUTE)
                            sum[r * n_vectors + v] += NAME(abs)(x - line[v]);
                        else
                            sum[r * n_vectors + v] += x * line[v];
                    }
                }
            }
            UNROLLED for (int r = 0; r < n_rows; r++)
                UNROLLED for (int v = 0; v < n_vectors; v++) {
                    real *total = out + r * PANEL + start + v * LANES;
                    if (first)
                        sum[r * n_vectors + v] += LOAD(total);
                    STORE(total, sum[r * n_vectors + v]);
                }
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
    const int64_t *entries = rows->starts + slt_place(rows, row);
    for (int64_t k = entries[0]; k < entries[1]; k++) {
        const real *line = lines + (ptrdiff_t)slot[rows->columns[k]] * PANEL;
        UNROLLED for (int v = 0; v < PANEL / LANES; v++)
            sum[v] += LOAD(line + v * LANES) * ((const real *)rows->values)[k];
    }
    UNROLLED for (int v = 0; v < PANEL / LANES; v++)
        STORE(out + v * LANES, sum[v]);
}

/* A factor's measures between some rows and a panel. */
typedef struct {
    real raw[SLT_GROUP * PANEL] ALIGNED;
    int n_rows;
    /* A row's raw values may be inner products, which stand for distances along with these norms. */
    int is_expanded[SLT_GROUP];
    const real *row_norms, *panel_norms;
} NAME(measures);

/* Measures n_rows rows from first on. In float32, a dense row that is far from the origin would
 * lose its digits in the expanded distance, and so it gets plain differences. */
INLINE void NAME(measure)(const slt_kernel *kernel, const slt_factor *factor, const real *panel,
                          const int32_t *slot, const slt_rows *rows, ptrdiff_t first, int n_rows,
                          NAME(measures) *out)
{
    out->n_rows = n_rows;
    out->row_norms = (const real *)rows->norms + first;
    out->panel_norms = panel;
    for (int r = 0; r < SLT_GROUP; r++)
        out->is_expanded[r] = factor->metric == SLT_EXPANDED;
    if (rows->starts) {
        for (int r = 0; r < n_rows; r++)
            NAME(sparse_dots)(rows, first + r, panel + PANEL, slot, out->raw + r * PANEL);
        return;
    }
    const real *group[SLT_GROUP];
    for (int r = 0; r < SLT_GROUP; r++)
        group[r] = NAME(dense_row)(rows, first + (r < n_rows ? r : 0)) + factor->first;
    const real *lines = panel + (factor->first + 1) * PANEL;
    if (factor->metric == SLT_UNEQUAL) {
        for (int r = 0; r < n_rows; r++)
            NAME(mismatches)(factor, group[r], lines, out->raw + r * PANEL);
        return;
    }
    NAME(dense_sums)(factor->metric, n_rows, group, lines, factor->width, out->raw);
    for (int r = 0; r < n_rows && REAL_BITS == 32 && factor->metric == SLT_EXPANDED; r++)
        if (out->row_norms[r] > kernel->far_norm) {
            NAME(dense_sums)(SLT_SQUARED, 1, group + r, lines, factor->width, out->raw + r * PANEL);
            out->is_expanded[r] = 0;
        }
}

/* Replaces each measure by the factor's value. */
INLINE void NAME(shape)(int shape, int degree, real gamma, real coef0, vec x[ABREAST])
{
    vec z[ABREAST];
    if (shape == SLT_EXP) {
        NAME(exp)(-gamma, x);
    } else if (shape == SLT_MATERN) { /* degree is that of the polynomial: nu - 1/2 */
        const real linear = degree > 0, quadratic = degree > 1 ? (real)1 / 3 : 0;
        EACH x[i] = z[i] = -NAME(max)(ALL(-1e4), -NAME(sqrt)(x[i] * gamma));
        NAME(exp)(-1, x);
        EACH x[i] *= (z[i] * quadratic + linear) * z[i] + 1;
    } else if (shape == SLT_SIGMOID) {
        EACH z[i] = x[i] * gamma + coef0;
        EACH x[i] = NAME(abs)(z[i]);
        NAME(exp)(-2, x);
        EACH x[i] = PICK(z[i] < 0, x[i] - 1, 1 - x[i]) / (1 + x[i]);
    } else if (shape == SLT_POLY) {
        EACH z[i] = x[i] * gamma + coef0;
        EACH x[i] = ALL(1);
        for (; degree; degree >>= 1) {
            if (degree & 1)
                EACH x[i] *= z[i];
            EACH z[i] *= z[i];
        }
    }
}

INLINE void NAME(shape_rows_as)(int shape, const slt_factor *factor, const NAME(measures) *measures,
                                real *out, ptrdiff_t stride)
{
    const real gamma = factor->gamma, coef0 = factor->coef0;
    const real *panel_norms = measures->panel_norms;
    const int degree = factor->degree, n_rows = measures->n_rows;
    for (int r = 0; r < n_rows; r++)
        for (int v = 0; v < PANEL; v += ABREAST * LANES) {
            vec x[ABREAST];
            EACH x[i] = LOAD(measures->raw + r * PANEL + v + i * LANES);
            if (measures->is_expanded[r]) {
                EACH x[i] = LOAD(panel_norms + v + i * LANES) + measures->row_norms[r] - 2 * x[i];
                if (REAL_BITS == 64 || shape != SLT_EXP) /* in float32, K may pass 1 by its error */
                    EACH x[i] = NAME(max)(ALL(0), x[i]);
            }
            NAME(shape)(shape, degree, gamma, coef0, x);
            EACH STORE(out + r * stride + v + i * LANES, x[i]);
        }
}

static TARGET void NAME(shape_rows)(const slt_factor *factor, const NAME(measures) *measures,
                                    real *out, ptrdiff_t stride)
{
    switch (factor->shape) {
    case SLT_LINEAR: NAME(shape_rows_as)(SLT_LINEAR, factor, measures, out, stride); break;
    case SLT_POLY: NAME(shape_rows_as)(SLT_POLY, factor, measures, out, stride); break;
    case SLT_SIGMOID: NAME(shape_rows_as)(SLT_SIGMOID, factor, measures, out, stride); break;
    case SLT_EXP: NAME(shape_rows_as)(SLT_EXP, factor, measures, out, stride); break;
    case SLT_MATERN: NAME(shape_rows_as)(SLT_MATERN, factor, measures, out, stride); break;
    }
}

/* Writes a whole panel's kernel values for each of n_rows <= SLT_GROUP rows, from first on. */
static TARGET void NAME(tile)(const slt_kernel *kernel, const real *panel, const int32_t *slot,
                              const slt_rows *rows, ptrdiff_t first, int n_rows, real *out,
                              ptrdiff_t stride)
{
    NAME(measures) measures;
    const slt_factor *factors = kernel->factors;
    if (kernel->n_factors == 1 && factors->weight == 1) {
        NAME(measure)(kernel, factors, panel, slot, rows, first, n_rows, &measures);
        NAME(shape_rows)(factors, &measures, out, stride);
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
            NAME(measure)(kernel, factor, panel, slot, rows, first, n_rows, &measures);
        NAME(shape_rows)(factor, &measures, values, PANEL);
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
