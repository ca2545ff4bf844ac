/* Whole blocks of a kernel matrix, and its products with coefficients. */

INLINE void NAME(pack)(const slt_rows *rows, ptrdiff_t first, real *panel, int32_t *slot)
{
    const ptrdiff_t count = SLT_LESSER(PANEL, rows->n - first);
    if (rows->starts)
        NAME(pack_sparse)(rows, first, count, panel, slot);
    else
        NAME(pack_dense)(rows, NULL, first, count, panel);
}

/* out[i][j] = K(a[i], b[j]). As many panels of b as the scratch holds meet each group of a. */
static TARGET void NAME(block)(const slt_kernel *kernel, const slt_rows *a, const slt_rows *b,
                               void *out, ptrdiff_t stride, const slt_scratch *scratch)
{
    real edge[SLT_GROUP * PANEL] ALIGNED;
    real *panels = scratch->panels;
    const ptrdiff_t panel_size = NAME(dense_panel_size)(b);
    for (ptrdiff_t start = 0; start < b->n; start += scratch->n_panels * PANEL) {
        const ptrdiff_t stop = SLT_LESSER(start + scratch->n_panels * PANEL, b->n);
        for (ptrdiff_t j = start; j < stop; j += PANEL)
            NAME(pack)(b, j, panels + (j - start) / PANEL * panel_size, scratch->slot);
        for (ptrdiff_t i = 0; i < a->n; i += SLT_GROUP) {
            const int n_rows = SLT_LESSER(SLT_GROUP, a->n - i);
            for (ptrdiff_t j = start; j < stop; j += PANEL) {
                const real *panel = panels + (j - start) / PANEL * panel_size;
                real *corner = (real *)out + i * stride + j;
                if (j + PANEL <= stop) {
                    NAME(tile)(kernel, panel, scratch->slot, a, i, n_rows, corner, stride);
                    continue;
                }
                NAME(tile)(kernel, panel, scratch->slot, a, i, n_rows, edge, PANEL);
                for (int r = 0; r < n_rows; r++)
                    memcpy(corner + r * stride, edge + r * PANEL, (stop - j) * sizeof(real));
            }
        }
        if (b->starts)
            NAME(clear_slots)(b, start, stop - start, scratch->slot);
    }
}

/* Adds to the outputs of the queries from `query` on, given their values against a chunk of b. */
INLINE void NAME(add_forward)(const slt_product *p, const ptrdiff_t *outputs, const real *values,
                              ptrdiff_t first, ptrdiff_t depth, ptrdiff_t query, ptrdiff_t n_queries)
{
    real sums[SLT_GROUP * PANEL] ALIGNED;
    const ptrdiff_t n_lanes = SLT_LESSER(PANEL, n_queries - query);
    for (ptrdiff_t column = 0; column < p->n_columns; column += SLT_GROUP) {
        const int count = SLT_LESSER(SLT_GROUP, p->n_columns - column);
        const real *coef[SLT_GROUP];
        for (int c = 0; c < SLT_GROUP; c++)
            coef[c] = (const real *)p->coef + first * p->n_columns + column + (c < count ? c : 0);
        if (count == 1)
            NAME(sum_terms)(SLT_DOT, 1, coef, p->n_columns, values, depth, sums);
        else
            NAME(sum_terms)(SLT_DOT, SLT_GROUP, coef, p->n_columns, values, depth, sums);
        for (int c = 0; c < count; c++) {
            double *__restrict out = p->out + outputs[column + c] * n_queries + query;
            for (ptrdiff_t lane = 0; lane < n_lanes; lane++)
                out[lane] += sums[c * PANEL + lane];
        }
    }
}

INLINE void NAME(add_backward)(const slt_product *p, const real *values, ptrdiff_t first,
                               ptrdiff_t depth, ptrdiff_t query)
{
    for (ptrdiff_t column = 0; column < p->n_columns; column++) {
        const real *coef = (const real *)p->back_coef + column * p->back_stride + query;
        for (ptrdiff_t j = 0; j < depth; j++) {
            vec sum = ALL(0);
            UNROLLED for (int v = 0; v < PANEL; v += LANES)
                sum += LOAD(values + j * PANEL + v) * LOAD(coef + v);
            p->back[(first + j) * p->n_columns + column] += NAME(total)(sum);
        }
    }
}

/* Adds K(a, b) @ coef to p->out, which has a row of a->n numbers for each output. */
static TARGET void NAME(product)(const slt_kernel *kernel, const slt_rows *a, const slt_rows *b,
                                 const slt_product *p, const slt_scratch *scratch)
{
    real values[SLT_CHUNK * PANEL] ALIGNED;
    for (ptrdiff_t query = 0; query < a->n; query += PANEL) {
        NAME(pack)(a, query, scratch->panels, scratch->slot);
        ptrdiff_t first = 0;
        for (ptrdiff_t segment = 0; segment < p->n_segments; segment++)
            while (first < p->ends[segment]) {
                const ptrdiff_t depth = SLT_LESSER(SLT_CHUNK, p->ends[segment] - first);
                for (ptrdiff_t j = 0; j < depth; j += SLT_GROUP)
                    NAME(tile)(kernel, scratch->panels, scratch->slot, b, first + j,
                               SLT_LESSER(SLT_GROUP, depth - j), values + j * PANEL, PANEL);
                const ptrdiff_t *outputs = p->outputs + segment * p->n_columns;
                NAME(add_forward)(p, outputs, values, first, depth, query, a->n);
                if (p->back)
                    NAME(add_backward)(p, values, first, depth, query);
                first += depth;
            }
        if (a->starts)
            NAME(clear_slots)(a, query, SLT_LESSER(PANEL, a->n - query), scratch->slot);
    }
}

/* Adds coef @ store[rows, :n] to out. Four rows at a time keep the memory busy. */
static TARGET void NAME(add_rows)(const void *store, ptrdiff_t stride, const ptrdiff_t *rows,
                                  const double *coef, ptrdiff_t count, double *__restrict out,
                                  ptrdiff_t n)
{
    for (ptrdiff_t k = 0; k < count; k += 4) {
        const real *row[4];
        real weight[4];
        for (int r = 0; r < 4; r++) {
            row[r] = (const real *)store + rows[SLT_LESSER(k + r, count - 1)] * stride;
            weight[r] = k + r < count ? coef[k + r] : 0;
        }
        for (ptrdiff_t j = 0; j < n; j++)
            out[j] += weight[0] * row[0][j] + weight[1] * row[1][j] + weight[2] * row[2][j]
                      + weight[3] * row[3][j];
    }
}

/* The inner product of n numbers. As in a product, no term passes through more than SLT_CHUNK
 * additions before it joins the total, which is a double. */
static TARGET double NAME(dot)(const void *left, const void *right, ptrdiff_t n)
{
    const real *a = left, *b = right;
    double total = 0;
    ptrdiff_t k = 0;
    while (k + 2 * LANES <= n) {
        const ptrdiff_t stop = SLT_LESSER(n, k + SLT_CHUNK * LANES);
        vec even = ALL(0), odd = ALL(0);
        for (; k + 2 * LANES <= stop; k += 2 * LANES) {
            even += LOAD(a + k) * LOAD(b + k);
            odd += LOAD(a + k + LANES) * LOAD(b + k + LANES);
        }
        total += NAME(total)(even + odd);
    }
    real rest = 0;
    for (; k < n; k++)
        rest += a[k] * b[k];
    return total + rest;
}

/* Sets out[i, j] to the sum over k < n of weights[i, k] * sign(own[i, j] - lines[j, k]).
 * weights is m by n, lines is width by n, and own and out are m by width. Four rows at a time share
 * each line, which the CPU's first cache cannot keep. */
static TARGET void NAME(signed_sums)(const void *weights, const void *own, const void *lines,
                                     ptrdiff_t m, ptrdiff_t n, ptrdiff_t width, void *out)
{
    for (ptrdiff_t first = 0; first < m; first += 4)
        for (ptrdiff_t j = 0; j < width; j++) {
            const real *line = (const real *)lines + j * n, *weight[4];
            ptrdiff_t at[4], k = 0;
            vec value[4], sums[4];
            UNROLLED for (int r = 0; r < 4; r++) {
                const ptrdiff_t i = SLT_LESSER(first + r, m - 1);
                weight[r] = (const real *)weights + i * n;
                at[r] = i * width + j;
                value[r] = ALL(((const real *)own)[at[r]]);
                sums[r] = ALL(0);
            }
            for (; k + LANES <= n; k += LANES) {
                const vec other = LOAD(line + k);
                UNROLLED for (int r = 0; r < 4; r++) {
                    const vec w = LOAD(weight[r] + k);
                    sums[r] += PICK(value[r] > other, w, ALL(0)) - PICK(value[r] < other, w, ALL(0));
                }
            }
            UNROLLED for (int r = 0; r < 4; r++) {
                const real x = LANE(value[r], 0);
                real sum = NAME(total)(sums[r]);
                for (ptrdiff_t rest = k; rest < n; rest++)
                    sum += weight[r][rest] * ((x > line[rest]) - (x < line[rest]));
                ((real *)out)[at[r]] = sum;
            }
        }
}
