/* How far a point of a whole dual problem is from the optimum. Its arrays are not padded. */

/* Writes the gain per unit of raising each coefficient, and of lowering it: -inf at a bound. */
static TARGET void NAME(rates)(const slt_point *at, double *up, double *down)
{
    const vec epsilon = ALL(at->epsilon), barred = ALL(-INFINITY);
    ptrdiff_t j = 0;
    for (; j + LANES <= at->n; j += LANES) {
        const vec c = LOAD(at->coef + j), r = LOAD(at->residual + j);
        STORE(up + j, PICK(c >= LOAD(at->upper + j), barred, r + PICK(c < 0, epsilon, -epsilon)));
        STORE(down + j, PICK(c <= LOAD(at->lower + j), barred, PICK(c > 0, epsilon, -epsilon) - r));
    }
    for (; j < at->n; j++) {
        up[j] = at->residual[j] + slt_rise(at->coef[j], at->upper[j], at->epsilon);
        down[j] = -(at->residual[j] + slt_fall(at->coef[j], at->lower[j], at->epsilon));
    }
}

INLINE double NAME(greatest)(const double *numbers, ptrdiff_t n)
{
    vec top = ALL(-INFINITY);
    ptrdiff_t j = 0;
    for (; j + LANES <= n; j += LANES)
        top = NAME(max)(LOAD(numbers + j), top);
    for (; j < n; j++)
        top = NAME(max)(ALL(numbers[j]), top);
    return NAME(largest)(top);
}

/* Marks the rows that could move in some step that gains. work has room for 2 n numbers. */
static TARGET void NAME(status)(const slt_point *at, double *work,
                                unsigned char *__restrict is_movable, slt_status *out)
{
    const ptrdiff_t n = at->n;
    const double *up = work, *down = work + n;
    NAME(rates)(at, work, work + n);
    double best_up = NAME(greatest)(up, n), best_down = NAME(greatest)(down, n);
    if (!at->has_intercept)
        best_up = best_down = SLT_GREATER(best_up, best_down);
    ptrdiff_t n_movable = 0, n_free = 0;
    for (ptrdiff_t j = 0; j < n; j++) {
        is_movable[j] = (up[j] >= -best_down) | (down[j] >= -best_up);
        n_movable += is_movable[j];
        n_free += slt_is_free(at->coef[j], at->lower[j], at->upper[j]);
    }
    *out = (slt_status){best_up + best_down, n_movable, n_free};
}
