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
