# The passes over the rows that come before a solver. In NumPy, each takes a dozen calls and as
# many temporary arrays, which on a small table cost more than the solver does.


cdef inline uint64_t _entry_key(double value, uint64_t column, bint rounded) noexcept nogil:
    cdef uint64_t x
    if rounded:
        value = <float>value
    memcpy(&x, &value, 8)
    x += column * 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 32)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 29)) * 0x94D049BB133111EBULL
    return (x ^ (x >> 32)) * <uint64_t>(value != 0)


def row_keys(X, bint rounded):
    cdef bint is_dense = isinstance(X, np.ndarray)
    entries = np.ascontiguousarray(X if is_dense else X.data, float)
    cdef const double *values = <const double *>_address(entries)
    cdef const int64_t[::1] starts, columns
    if not is_dense:
        starts = np.ascontiguousarray(X.indptr, np.int64)
        columns = np.ascontiguousarray(X.indices, np.int64)
    cdef Py_ssize_t i, k, n = X.shape[0], width = X.shape[1]
    result = np.empty(n, np.uint64)
    cdef uint64_t *out = <uint64_t *>_address(result)
    cdef uint64_t key
    with nogil:
        for i in range(n):
            key = 0
            if is_dense:
                for k in range(width):
                    key += _entry_key(values[i * width + k], k, rounded)
            else:
                for k in range(starts[i], starts[i + 1]):
                    key += _entry_key(values[k], columns[k], rounded)
            out[i] = key
    return result


def line_up(const Py_ssize_t[::1] by_key, const uint64_t[::1] keys, const Py_ssize_t[::1] labels,
            const double[:] weight):
    cdef Py_ssize_t i, row, label, n = by_key.shape[0], n_labels = 1, count = 0, n_suspects = 0
    cdef bint has_labels = labels is not None
    if not n == keys.shape[0] == weight.shape[0] or (has_labels and labels.shape[0] != n):
        raise ValueError("There must be one key, label and weight for each row.")
    for row in range(n if has_labels else 0):
        n_labels = max(n_labels, labels[row] + 1)
    room = np.zeros(2 * n + n_labels + 1, np.intp)
    cdef Py_ssize_t *order = <Py_ssize_t *>_address(room)
    cdef Py_ssize_t *suspects = order + n
    cdef Py_ssize_t *next_place = order + 2 * n
    with nogil:  # a counting sort by label
        for row in range(n):
            next_place[(labels[row] if has_labels else 0) + 1] += weight[row] != 0
        for label in range(n_labels):
            next_place[label + 1] += next_place[label]
        count = next_place[n_labels]
        for i in range(n):
            row = by_key[i]
            if weight[row] != 0:
                label = labels[row] if has_labels else 0
                order[next_place[label]] = row
                next_place[label] += 1
        for i in range(1, count):
            if keys[order[i]] == keys[order[i - 1]]:
                suspects[n_suspects] = i
                n_suspects += 1
    return room[:count], room[n : n + n_suspects]


def join_copies(const Py_ssize_t[::1] order, const Py_ssize_t[::1] copies,
                const double[:] weight):
    cdef Py_ssize_t i, row, group = -1, next_copy = 0, n = weight.shape[0]
    cdef Py_ssize_t m = order.shape[0] - copies.shape[0]
    result = np.empty(m, np.intp), np.zeros(m), np.empty(n, np.intp), np.empty(n)
    cdef Py_ssize_t *firsts = <Py_ssize_t *>_address(result[0])
    cdef double *totals = <double *>_address(result[1])
    cdef Py_ssize_t *groups = <Py_ssize_t *>_address(result[2])
    cdef double *shares = <double *>_address(result[3])
    with nogil:
        for row in range(n):
            groups[row] = -1
        for i in range(order.shape[0]):
            row = order[i]
            if next_copy < copies.shape[0] and copies[next_copy] == i:
                next_copy += 1
                firsts[group] = min(firsts[group], row)
            else:
                group += 1
                firsts[group] = row
            totals[group] += weight[row]
            groups[row] = group
        for row in range(n):
            shares[row] = weight[row] / totals[groups[row]] if groups[row] >= 0 else 0
    return result


def moments(const double[:, ::1] X, const double[:] weight):
    cdef Py_ssize_t i, k, n = X.shape[0], width = X.shape[1]
    if not 0 < n == weight.shape[0]:
        raise ValueError("There must be rows, and a weight for each.")
    result = np.zeros((2, width))
    cdef double *means = <double *>_address(result)
    cdef double *squares = means + width
    cdef double share, total = 0, variance = 0
    with nogil:
        for i in range(n):
            total += weight[i]
        for i in range(n):
            share = weight[i] / total
            for k in range(width):
                means[k] += share * (X[i, k] - X[0, k])
        for k in range(width):
            means[k] += X[0, k]
        for i in range(n):
            share = weight[i] / total
            for k in range(width):
                squares[k] += share * ((X[i, k] - means[k]) * (X[i, k] - means[k]))
        for k in range(width):
            variance += squares[k]
    return result[0], variance


def shift_rows(const double[:, :] X, const double[::1] origin, double[:, ::1] out,
               double[::1] norms):
    cdef Py_ssize_t i, k, n = X.shape[0], width = X.shape[1]
    if not (n == out.shape[0] == norms.shape[0] and width == origin.shape[0] == out.shape[1]):
        raise ValueError("The origin and the outputs must match the rows.")
    with nogil:
        for i in range(n):
            for k in range(width):
                out[i, k] = X[i, k] - origin[k]
            norms[i] = _loops(8).dot(&out[i, 0], &out[i, 0], width)


def pair_entries(const Py_ssize_t[::1] class_starts, const Py_ssize_t[::1] first,
                 const Py_ssize_t[::1] second, const double[:] weight, double sign):
    cdef Py_ssize_t i, side, row, own, other, at = 0, n_pairs = first.shape[0]
    starts = np.zeros(n_pairs + 1, np.intp)
    cdef Py_ssize_t *start = <Py_ssize_t *>_address(starts)
    for i in range(n_pairs):
        start[i + 1] = (start[i] + class_starts[first[i] + 1] - class_starts[first[i]]
                        + class_starts[second[i] + 1] - class_starts[second[i]])
    cdef Py_ssize_t n = start[n_pairs]
    places = np.empty((2, n), np.intp)
    boxes = np.empty((3, n))
    cdef Py_ssize_t *place = <Py_ssize_t *>_address(places)
    cdef double *box = <double *>_address(boxes)
    cdef double target
    with nogil:
        for i in range(n_pairs):
            for side in range(2):
                own = second[i] if side else first[i]
                other = first[i] if side else second[i]
                target = -sign if side else sign
                for row in range(class_starts[own], class_starts[own + 1]):
                    place[at] = row
                    place[n + at] = other - (own < other)
                    box[at] = target
                    box[n + at] = -weight[row] if target < 0 else 0
                    box[2 * n + at] = weight[row] if target > 0 else 0
                    at += 1
    return starts, places, boxes
