# The dual problem: SMO steps, the choice of a working set, and the distance from the optimum.


@cython.final
cdef class _Point:
    """Borrowed buffers of a dual problem, and of a point in it."""

    cdef const double[::1] coef, residual, lower, upper
    cdef double epsilon, top, bottom
    cdef Py_ssize_t n
    cdef bint has_intercept

    def __init__(self, problem, coef, residual):
        self.coef, self.residual, self.lower, self.upper = coef, residual, problem.lower, problem.upper
        self.epsilon, self.has_intercept, self.n = problem.epsilon, problem.has_intercept, self.coef.shape[0]

    cdef inline double rise(self, Py_ssize_t i) noexcept nogil:
        return self.residual[i] + slt_rise(self.coef[i], self.upper[i], self.epsilon)

    cdef inline double fall(self, Py_ssize_t i) noexcept nogil:
        return self.residual[i] + slt_fall(self.coef[i], self.lower[i], self.epsilon)

    cdef inline bint is_free(self, Py_ssize_t i) noexcept nogil:
        cdef double c = self.coef[i]
        return (c != 0) & (c > self.lower[i] * (1 - 1e-8)) & (c < self.upper[i] * (1 - 1e-8))

    cdef void find_extremes(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef double top = -INFINITY, bottom = INFINITY
        for i in range(self.n):
            top, bottom = max(top, self.rise(i)), min(bottom, self.fall(i))
        self.top = top if self.has_intercept else max(top, -bottom)
        self.bottom = bottom if self.has_intercept else -self.top


def smo(problem, const double[:, ::1] block, const Py_ssize_t[::1] rows, double[::1] coef,
        residual, double tol, int64_t max_steps):
    cdef _Point at = _Point(problem, coef, residual)
    cdef Py_ssize_t i, row, count = 0, n = rows.shape[0], padded = block.shape[1]
    if block.shape[0] != n or padded < n or padded % SLT_STRIP:
        raise ValueError("The block's rows must be padded to a multiple of STRIP.")
    changed_array, change_array = np.empty(n, dtype=np.intp), np.empty(n)
    cdef Py_ssize_t[::1] changed = changed_array
    cdef double[::1] change = change_array
    cdef double *work = <double *>calloc(7 * padded, sizeof(double))
    if work == NULL:
        raise MemoryError()
    cdef slt_block p = slt_block(
        padded, &block[0, 0], work, work + padded, work + 2 * padded, work + 3 * padded,
        work + 4 * padded, work + 5 * padded, work + 6 * padded, at.epsilon, tol)
    cdef int64_t steps
    with nogil:
        for i in range(n):
            row = rows[i]
            p.coef[i], p.residual[i], p.diagonal[i] = coef[row], at.residual[row], block[i, i]
            p.lower[i], p.upper[i] = at.lower[row], at.upper[row]
        for i in range(padded):
            slt_set_rates(&p, i)
        if at.has_intercept:
            steps = loops.pair_steps(&p, max_steps)
        else:
            steps = loops.single_steps(&p, max_steps)
        for i in range(n):
            if p.coef[i] != coef[rows[i]]:
                changed[count], change[count] = rows[i], p.coef[i] - coef[rows[i]]
                coef[rows[i]] = p.coef[i]
                count += 1
        free(work)
    return steps, changed_array[:count], change_array[:count]


def kkt_status(problem, coef, residual):
    cdef _Point at = _Point(problem, coef, residual)
    cdef Py_ssize_t i, n_movable = 0, n_free = 0
    result = np.empty(at.n, dtype=bool)
    cdef unsigned char[::1] movable = result.view(np.uint8)
    at.find_extremes()
    for i in range(at.n):
        movable[i] = (at.rise(i) >= at.bottom) | (at.fall(i) <= at.top)
        n_movable += movable[i]
        n_free += at.is_free(i)
    return at.top - at.bottom, result, n_movable, n_free


cdef void _mark_best(const double *score, Py_ssize_t n, Py_ssize_t count, Py_ssize_t *heap,
                     unsigned char *chosen) noexcept nogil:
    """Mark the `count` greatest finite scores, keeping them in a heap with the least on top."""
    cdef Py_ssize_t i, at, child, size = 0
    cdef double least = -INFINITY
    for i in range(n if count else 0):
        if not score[i] > least:
            continue
        if size < count:
            at = size
            size += 1
            while at and score[heap[(at - 1) // 2]] > score[i]:
                heap[at] = heap[(at - 1) // 2]
                at = (at - 1) // 2
        else:
            at = 0
            while 2 * at + 1 < size:
                child = 2 * at + 1
                child += child + 1 < size and score[heap[child + 1]] < score[heap[child]]
                if score[heap[child]] >= score[i]:
                    break
                heap[at] = heap[child]
                at = child
        heap[at] = i
        if size == count:
            least = score[heap[0]]
    for i in range(size):
        chosen[heap[i]] = True


def select_working_set(problem, coef, residual, double[::1] last_used, double now, Py_ssize_t n_kept,
           Py_ssize_t n_each):
    cdef _Point at = _Point(problem, coef, residual)
    cdef Py_ssize_t i, count = 0, n = at.n
    result = np.empty(n_kept + 2 * n_each + 1, dtype=np.intp)
    cdef Py_ssize_t[::1] rows = result
    cdef double *score = <double *>calloc(n, sizeof(double) + 1)
    if score == NULL:
        raise MemoryError()
    cdef unsigned char *chosen = <unsigned char *>(score + n)
    with nogil:
        for i in range(n):
            score[i] = last_used[i] if at.is_free(i) else -INFINITY
        _mark_best(score, n, n_kept, &rows[0], chosen)
        for i in range(n):
            score[i] = -INFINITY if chosen[i] else at.rise(i)
        _mark_best(score, n, n_each, &rows[0], chosen)
        for i in range(n):
            score[i] = -INFINITY if chosen[i] else -at.fall(i)
        _mark_best(score, n, n_each, &rows[0], chosen)
        for i in range(n):
            if chosen[i]:
                rows[count], last_used[i] = i, now
                count += 1
        free(score)
    return result[:count]


def intercept_and_gap(problem, coef, residual):
    cdef _Point at = _Point(problem, coef, residual)
    cdef Py_ssize_t i, n_free = 0
    cdef double b = 0, loss = 0, gap = 0, error, own
    at.find_extremes()
    if at.has_intercept:
        for i in range(at.n):
            if at.is_free(i):
                b += at.rise(i)
                n_free += 1
        if n_free:
            b /= n_free
        elif isfinite(at.top) and isfinite(at.bottom):
            b = (at.top + at.bottom) / 2
        else:
            b = at.top if isfinite(at.top) else at.bottom if isfinite(at.bottom) else 0
    for i in range(at.n):
        error = at.residual[i] - b
        own = (at.upper[i] * max(error - at.epsilon, 0.0)
               - at.lower[i] * max(-error - at.epsilon, 0.0))
        loss += own
        gap += max(own - at.coef[i] * error + at.epsilon * fabs(at.coef[i]), 0.0)
    return at.top - at.bottom, b, loss, gap
