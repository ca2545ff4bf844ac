# One-vs-one votes.


def tally(const double[:, ::1] values, Py_ssize_t n_classes):
    cdef Py_ssize_t i, p, q, pair = 0, n = values.shape[1]
    if values.shape[0] != n_classes * (n_classes - 1) // 2:
        raise ValueError("There must be a row of values for each pair of classes.")
    result = np.zeros((2, n_classes, n))
    cdef double[:, :, ::1] sums = result
    with nogil:
        for p in range(n_classes if n else 0):
            for q in range(p + 1, n_classes):
                _credit(&values[pair, 0], 1, n, &sums[0, p, 0], &sums[1, p, 0])
                _credit(&values[pair, 0], -1, n, &sums[0, q, 0], &sums[1, q, 0])
                pair += 1
    return result[0], result[1]


cdef inline void _credit(const double *values, double sign, Py_ssize_t n, double *votes,
                         double *leads) noexcept nogil:
    cdef Py_ssize_t i
    cdef double lead
    for i in range(n):
        lead = sign * values[i]
        votes[i] += 1.0 if lead > 0 else 0.0
        leads[i] += lead


cdef inline double _lead(const floating *row, const floating[:, ::1] coef,
                         const Py_ssize_t *starts, Py_ssize_t pair, Py_ssize_t p,
                         Py_ssize_t q) noexcept nogil:
    """Return the value of the pair p < q at one row, without its intercept."""
    cdef const slt_loops *loops = _loops(sizeof(floating))
    if starts == NULL:
        return loops.dot(row, &coef[pair, 0], coef.shape[1])
    return (loops.dot(row + starts[p], &coef[q - 1, 0] + starts[p], starts[p + 1] - starts[p])
            + loops.dot(row + starts[q], &coef[p, 0] + starts[q], starts[q + 1] - starts[q]))


cdef inline Py_ssize_t _pair(Py_ssize_t p, Py_ssize_t q, Py_ssize_t n_classes) noexcept nogil:
    return p * (2 * n_classes - p - 1) // 2 + q - p - 1


def unbeaten(const floating[:, ::1] values, const floating[:, ::1] coef,
             const Py_ssize_t[::1] starts, Py_ssize_t n_classes, const double[:, ::1] pairs,
             const double[::1] row_errors):
    cdef Py_ssize_t i, rival, best, pair, n = values.shape[0]
    cdef Py_ssize_t n_pairs = n_classes * (n_classes - 1) // 2
    cdef const Py_ssize_t *runs = NULL
    if starts is not None:
        runs = &starts[0]
    if (values.shape[1] != coef.shape[1] or pairs.shape[0] != n_pairs or row_errors.shape[0] != n
            or coef.shape[0] != (n_pairs if runs == NULL else n_classes - 1)):
        raise ValueError("The coefficients do not match the values and the classes.")
    result = np.empty(n, np.intp)
    cdef Py_ssize_t[::1] winners = result
    cdef double lead, error
    cdef bint is_clear
    with nogil:
        for i in range(n):
            best = 0
            is_clear = True
            for rival in range(1, n_classes):
                pair = _pair(best, rival, n_classes)
                lead = _lead(&values[i, 0], coef, runs, pair, best, rival) + pairs[pair, 0]
                error = pairs[pair, 1] + pairs[pair, 2] * row_errors[i]
                if not isfinite(lead):  # the full vote will say what is wrong
                    best = -1
                    break
                if lead < 0:
                    best = rival
                    is_clear = True
                else:
                    is_clear &= lead > error
            for rival in range(best):
                if not is_clear:
                    break
                pair = _pair(rival, best, n_classes)
                lead = _lead(&values[i, 0], coef, runs, pair, rival, best) + pairs[pair, 0]
                is_clear = -lead > pairs[pair, 1] + pairs[pair, 2] * row_errors[i]
            winners[i] = best if is_clear else -1
    return result
