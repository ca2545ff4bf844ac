/* Forward substitution with a dense or a banded factor, for a panel of right-hand sides at a time. */

/* Subtracts weight times one line of a panel from x. */
INLINE void NAME(subtract_line)(vec *x, real weight, const real *line)
{
    UNROLLED for (int v = 0; v < PANEL / LANES; v++)
        x[v] -= weight * LOAD(line + v * LANES);
}

/* Replaces each of n_rows rows r by L^-1 r, for L of order n. lines has room for n lines. */
static TARGET void NAME(substitute)(const double *factor, ptrdiff_t factor_stride, ptrdiff_t n,
                                    double *rows, ptrdiff_t stride, ptrdiff_t n_rows, double *lines)
{
    real earlier[SLT_GROUP * PANEL] ALIGNED;
    for (ptrdiff_t first = 0; first < n_rows; first += PANEL) {
        const ptrdiff_t n_lanes = SLT_LESSER(PANEL, n_rows - first);
        for (int lane = 0; lane < PANEL; lane += 4) {
            const real *four[4];
            for (int r = 0; r < 4; r++)
                four[r] = rows + (first + SLT_LESSER(lane + r, n_lanes - 1)) * stride;
            NAME(pack_four)(four, 0, n, lines + lane);
        }
        for (ptrdiff_t j = 0; j < n; j += SLT_GROUP) {
            const int count = SLT_LESSER(SLT_GROUP, n - j);
            const real *weights[SLT_GROUP];
            for (int r = 0; r < SLT_GROUP; r++)
                weights[r] = factor + (j + (r < count ? r : 0)) * factor_stride;
            NAME(dense_sums)(SLT_DOT, SLT_GROUP, weights, lines, j, earlier);
            for (int r = 0; r < count; r++) {
                real *line = lines + (j + r) * PANEL;
                const real scale = 1 / weights[r][j + r];
                vec x[PANEL / LANES];
                UNROLLED for (int v = 0; v < PANEL / LANES; v++)
                    x[v] = LOAD(line + v * LANES) - LOAD(earlier + r * PANEL + v * LANES);
                for (ptrdiff_t k = j; k < j + r; k++)
                    NAME(subtract_line)(x, weights[r][k], lines + k * PANEL);
                UNROLLED for (int v = 0; v < PANEL / LANES; v++)
                    STORE(line + v * LANES, x[v] * scale);
            }
        }
        for (ptrdiff_t lane = 0; lane < n_lanes; lane++)
            for (ptrdiff_t j = 0; j < n; j++)
                rows[(first + lane) * stride + j] = lines[j * PANEL + lane];
    }
}

/* Solves for count <= SLT_GROUP lines in place, and adds their squares to total. The band lines
 * before them are solved already. Those that every row of the group reads are summed in one pass. */
INLINE void NAME(substitute_group)(const real *factor, ptrdiff_t band, int count, real *lines,
                                   vec *total)
{
    const int last = SLT_GROUP - 1;
    real shared[SLT_GROUP * PANEL] ALIGNED;
    const real *weights[SLT_GROUP];
    for (int r = 0; r < SLT_GROUP; r++)
        weights[r] = r < count ? factor + r * (band + 1) + last - r : factor;
    NAME(dense_sums)(SLT_DOT, SLT_GROUP, weights, lines + (last - band) * PANEL, band - last, shared);

    for (int r = 0; r < count; r++) {
        const real *row = factor + r * (band + 1) + band - r; /* row[k] meets line k */
        const real scale = 1 / row[r];
        vec x[PANEL / LANES];
        UNROLLED for (int v = 0; v < PANEL / LANES; v++)
            x[v] = LOAD(lines + r * PANEL + v * LANES) - LOAD(shared + r * PANEL + v * LANES);
        for (ptrdiff_t k = r - band; k < last - band; k++)
            NAME(subtract_line)(x, row[k], lines + k * PANEL);
        for (ptrdiff_t k = 0; k < r; k++)
            NAME(subtract_line)(x, row[k], lines + k * PANEL);
        UNROLLED for (int v = 0; v < PANEL / LANES; v++) {
            x[v] *= scale;
            total[v] += x[v] * x[v];
            STORE(lines + r * PANEL + v * LANES, x[v]);
        }
    }
}

/* Sets out[i] to the squared norm of L^-1 rows[i]. Row j of factor is L[j, j - band : j + 1], where
 * band >= SLT_GROUP. window has room for band + SLT_CHUNK lines. */
static TARGET void NAME(banded_norms)(const double *factor, ptrdiff_t band, const double *rows,
                                      ptrdiff_t n_rows, ptrdiff_t n, double *window, double *out)
{
    real *lines = window + band * PANEL;
    for (ptrdiff_t first = 0; first < n_rows; first += PANEL) {
        const ptrdiff_t n_lanes = SLT_LESSER(PANEL, n_rows - first);
        vec total[PANEL / LANES] = {ALL(0)};
        memset(window, 0, (band + SLT_CHUNK) * SLT_PANEL_BYTES);
        for (ptrdiff_t start = 0; start < n; start += SLT_CHUNK) {
            const ptrdiff_t depth = SLT_LESSER(SLT_CHUNK, n - start);
            for (ptrdiff_t lane = 0; lane < n_lanes; lane++)
                for (ptrdiff_t j = 0; j < depth; j++)
                    lines[j * PANEL + lane] = rows[(first + lane) * n + start + j];
            for (ptrdiff_t j = 0; j < depth; j += SLT_GROUP)
                NAME(substitute_group)(factor + (start + j) * (band + 1), band,
                                       SLT_LESSER(SLT_GROUP, depth - j), lines + j * PANEL, total);
            memmove(window, window + depth * PANEL, band * SLT_PANEL_BYTES);
        }
        memcpy(out + first, total, n_lanes * sizeof(real));
    }
}
