# The dual problem: SMO steps, the choice of a working set, and the distance from the optimum.


cdef slt_point _point(problem, const double[::1] coef, const double[::1] residual) except *:
    """Borrow the buffers of a problem and of a point in it. The caller keeps them alive."""
    cdef const double[::1] lower = problem.lower, upper = problem.upper
    if not 0 < coef.shape[0] == residual.shape[0] == lower.shape[0] == upper.shape[0]:
        raise ValueError("The point does not match the problem.")
    return slt_point(coef.shape[0], <double *>&coef[0], &residual[0], &lower[0], &upper[0],
                     problem.epsilon, problem.has_intercept)


cdef inline double _rise(const slt_point *at, Py_ssize_t i) noexcept nogil:
    return at.residual[i] + slt_rise(at.coef[i], at.upper[i], at.epsilon)


cdef inline double _fall(const slt_point *at, Py_ssize_t i) noexcept nogil:
    return at.residual[i] + slt_fall(at.coef[i], at.lower[i], at.epsilon)


cdef inline bint _is_free(const slt_point *at, Py_ssize_t i) noexcept nogil:
    return slt_is_free(at.coef[i], at.lower[i], at.upper[i])


cdef (double, double) _extremes(const slt_point *at) noexcept nogil:
    """Return the greatest gain of raising a coefficient, and the least cost of lowering one."""
    cdef Py_ssize_t i
    cdef double top = -INFINITY, bottom = INFINITY
    for i in range(at.n):
        top = max(top, _rise(at, i))
        bottom = min(bottom, _fall(at, i))
    if at.has_intercept:
        return top, bottom
    return max(top, -bottom), -max(top, -bottom)


def smo(problem, const floating[:, ::1] block, const Py_ssize_t[::1] rows, double[::1] coef,
        residual, double tol, int64_t max_steps):
    cdef slt_point at = _point(problem, coef, residual)
    cdef Py_ssize_t i, count = 0, n = rows.shape[0], padded = block.shape[1]
    if block.shape[0] != n or padded < n or padded * sizeof(floating) % SLT_PANEL_BYTES:
        raise ValueError("The block's rows must be padded to whole panels.")
    changed_array = np.empty(n, dtype=np.intp)
    change_array = np.empty(n)
    cdef Py_ssize_t[::1] changed = changed_array
    cdef double[::1] change = change_array
    cdef _Buffer work = _Buffer(SLT_WORK_ARRAYS * padded * sizeof(double))
    cdef int64_t n_steps
    cdef double new
    with nogil:
        n_steps = _loops(sizeof(floating)).smo(&at, <const index *>&rows[0], n, &block[0, 0], padded,
                                               tol, max_steps, <double *>work.start, &change[0])
        for i in range(n):
            new = change[i]
            if new != coef[rows[i]]:
                changed[count] = rows[i]
                change[count] = new - coef[rows[i]]
                coef[rows[i]] = new
                count += 1
    return n_steps, changed_array[:count], change_array[:count]


def solve_small(source, batch, const Py_ssize_t[::1] which, double[::1] coef, double[::1] residual,
                const double[::1] pending, const double[::1] tols, const int64_t[::1] max_steps,
                bint shrinking, double[:, ::1] found):
    cdef slt_point whole = _point(batch.joined, coef, residual), at
    cdef const Py_ssize_t[::1] rows = batch.rows, starts = batch.starts
    cdef const double[::1] diagonal = source.diagonal
    cdef slt_source origin = slt_source(NULL, 0, 0, NULL, NULL, &diagonal[0])
    cdef const double[:, ::1] matrix
    cdef slt_kernel kernel
    cdef _Rows points
    cdef Py_ssize_t k, i, j, first, largest = 0, width = 0, itemsize = 8
    if source.matrix is None:
        points = _Rows(source.points)
        if points.c.starts != NULL:
            raise ValueError("Rows are computed only from dense points.")
        itemsize = points.itemsize
        width = points.c.width + 1
        _read_kernel(source.factors, &points.c, &kernel)
        origin.kernel = &kernel
        origin.points = &points.c
    else:
        matrix = source.matrix
        origin.matrix = &matrix[0, 0]
        origin.stride = matrix.shape[1]
        origin.size = matrix.shape[0] * matrix.shape[1]
    for k in range(which.shape[0]):
        largest = max(largest, starts[which[k] + 1] - starts[which[k]])
    cdef Py_ssize_t lanes = SLT_PANEL_BYTES // itemsize
    largest = (largest + lanes - 1) // lanes * lanes
    cdef _Buffer work = _Buffer(8 * largest * SLT_WORK_ARRAYS)
    # Of a matrix that is read in place, only the last rows are copied, for want of padding.
    cdef bint is_in_place = rows.shape[0] == origin.stride and starts.shape[0] == 2
    for k in range(rows.shape[0] if is_in_place else 0):
        is_in_place &= rows[k] == k
    cdef Py_ssize_t n_stored = lanes if is_in_place else largest
    cdef _Buffer store = _Buffer(itemsize * n_stored * largest)
    cdef _Buffer panels = _Buffer(itemsize * largest * width)
    cdef Py_ssize_t half = largest // 2 + SLT_PANEL_BYTES // sizeof(float)
    cdef _Buffer spare = _Buffer(8 * (largest + half * (SLT_WORK_ARRAYS + half)))
    cdef slt_room room = slt_room(<double *>work.start, store.start, panels.start,
                                  <double *>spare.start)
    if not shrinking:
        room.spare = NULL

    cdef const double[::1] target = batch.joined.target
    cdef double length, norm
    with nogil:
        for k in range(which.shape[0]):
            i = which[k]
            first = starts[i]
            at = slt_point(starts[i + 1] - first, whole.coef + first, whole.residual + first,
                           whole.lower + first, whole.upper + first, whole.epsilon,
                           whole.has_intercept)
            found[i, 6] += _loops(itemsize).solve_small(
                &at, &residual[first], &pending[first], &origin, <const index *>&rows[first],
                tols[i], max_steps[i] - <int64_t>found[i, 6], &room)
            _describe(&at, &found[i, 0])
            length = norm = 0
            for j in range(first, first + at.n):
                length += coef[j] * coef[j]
                norm += coef[j] * (target[j] - residual[j])
            found[i, 4] = sqrt(length)
            found[i, 5] = norm


def kkt_status(problem, coef, residual):
    cdef slt_point at = _point(problem, coef, residual)
    cdef slt_status found
    cdef _Buffer work = _Buffer(2 * at.n * sizeof(double))
    result = np.empty(at.n, dtype=bool)
    cdef unsigned char *movable = <unsigned char *>_address(result)
    with nogil:
        _loops(8).status(&at, <double *>work.start, movable, &found)
    return found.violation, result, found.n_movable, found.n_free


cdef void _mark_best(const double *score, Py_ssize_t n, Py_ssize_t count, Py_ssize_t *heap,
                     unsigned char *chosen) noexcept nogil:
    """Mark the `count` greatest finite scores not yet chosen, by a heap with the least on top."""
    cdef Py_ssize_t i, at, child, size = 0
    cdef double least = -INFINITY
    for i in range(n if count else 0):
        if not score[i] > least or chosen[i]:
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
    cdef slt_point at = _point(problem, coef, residual)
    cdef Py_ssize_t i, count = 0, n = at.n
    result = np.empty(n_kept + 2 * n_each + 1, dtype=np.intp)
    cdef Py_ssize_t[::1] rows = result
    cdef _Buffer work = _Buffer(n * (2 * sizeof(double) + 1))
    cdef double *score = <double *>work.start
    cdef unsigned char *chosen = <unsigned char *>(score + 2 * n)
    with nogil:
        for i in range(n):
            chosen[i] = False
            score[i] = last_used[i] if _is_free(&at, i) else -INFINITY
        _mark_best(score, n, n_kept, &rows[0], chosen)
        _loops(8).rates(&at, score, score + n)
        _mark_best(score, n, n_each, &rows[0], chosen)
        _mark_best(score + n, n, n_each, &rows[0], chosen)
        for i in range(n):
            if chosen[i]:
                rows[count] = i
                last_used[i] = now
                count += 1
    return result[:count]


cdef void _describe(const slt_point *at, double *out) noexcept nogil:
    """Write the four numbers of `intercept_and_gap`."""
    cdef Py_ssize_t i, n_free = 0
    cdef double b = 0, loss = 0, gap = 0, top, bottom, error, own
    top, bottom = _extremes(at)
    if at.has_intercept:
        for i in range(at.n):
            if _is_free(at, i):
                b += _rise(at, i)
                n_free += 1
        if n_free:
            b /= n_free
        elif isfinite(top) and isfinite(bottom):
            b = (top + bottom) / 2
        else:
            b = top if isfinite(top) else bottom if isfinite(bottom) else 0
    for i in range(at.n):
        error = at.residual[i] - b
        own = (at.upper[i] * max(error - at.epsilon, 0.0)
               - at.lower[i] * max(-error - at.epsilon, 0.0))
        loss += own
        gap += max(own - at.coef[i] * error + at.epsilon * fabs(at.coef[i]), 0.0)
    out[0] = top - bottom
    out[1] = b
    out[2] = loss
    out[3] = gap


def intercept_and_gap(problem, coef, residual):
    cdef slt_point at = _point(problem, coef, residual)
    cdef double found[4]
    _describe(&at, found)
    return found[0], found[1], found[2], found[3]
