# Sums and gathers on stored matrices.


def add_rows(const floating[:, ::1] store, const Py_ssize_t[::1] rows, const double[::1] coef,
             Py_ssize_t start, double[::1] out):
    if rows.shape[0] and out.shape[0]:
        with nogil:
            _loops(sizeof(floating)).add_rows(&store[0, start], store.shape[1],
                                              <const index *>&rows[0], &coef[0], rows.shape[0],
                                              &out[0], out.shape[0])


def sum_rows(const double[:, ::1] store, const Py_ssize_t[::1] rows, const double[::1] coef,
             const Py_ssize_t[::1] starts, double[:, ::1] out):
    cdef Py_ssize_t i
    if out.shape[0] != starts.shape[0] - 1 or out.shape[1] != store.shape[1]:
        raise ValueError("The output must have a row for each sum.")
    with nogil:
        for i in range(out.shape[0]):
            if starts[i] < starts[i + 1]:
                _loops(8).add_rows(&store[0, 0], store.shape[1], <const index *>&rows[starts[i]],
                                   &coef[starts[i]], starts[i + 1] - starts[i], &out[i, 0],
                                   out.shape[1])


def signed_sums(const floating[:, ::1] weights, some, rows):
    dtype = np.float64 if floating is double else np.float32
    cdef const floating[:, ::1] own = np.ascontiguousarray(some, dtype)
    cdef const floating[:, ::1] lines = np.ascontiguousarray(rows.T, dtype)
    cdef Py_ssize_t m = own.shape[0], width = lines.shape[0], n = lines.shape[1]
    if weights.shape[0] != m or weights.shape[1] != n or own.shape[1] != width:
        raise ValueError("There must be one weight for each two rows, which are of one width.")
    sums = np.zeros((m, width), dtype)
    cdef floating[:, ::1] out = sums
    if m and n and width:
        with nogil:
            _loops(sizeof(floating)).signed_sums(&weights[0, 0], &own[0, 0], &lines[0, 0], m, n,
                                                 width, &out[0, 0])
    return sums


def banded_norms(const double[:, ::1] factor, const double[:, ::1] rows):
    cdef Py_ssize_t band = factor.shape[1] - 1
    if factor.shape[0] != rows.shape[1] or band < SLT_GROUP:
        raise ValueError("The factor must match the rows, and its band must not be too narrow.")
    cdef _Buffer window = _Buffer((band + SLT_CHUNK) * SLT_PANEL_BYTES)
    norms = np.zeros(rows.shape[0])
    cdef double[::1] out = norms
    if rows.shape[0] and rows.shape[1]:
        with nogil:
            _loops(sizeof(double)).banded_norms(&factor[0, 0], band, &rows[0, 0], rows.shape[0],
                                                rows.shape[1], <double *>window.start, &out[0])
    return norms


ctypedef fused copied:
    float
    double


def gather(const floating[:, ::1] store, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] columns,
           copied[:, :] out):
    # Four rows at a time keep the memory busy.
    cdef Py_ssize_t i, j, r, column, n_grouped = rows.shape[0] // 4 * 4
    cdef const floating *group[4]
    with nogil:
        for i in range(0, n_grouped, 4):
            for r in range(4):
                group[r] = &store[rows[i + r], 0]
            for j in range(columns.shape[0]):
                column = columns[j]
                for r in range(4):
                    out[i + r, j] = <copied>group[r][column]
        for i in range(n_grouped, rows.shape[0]):
            for j in range(columns.shape[0]):
                out[i, j] = <copied>store[rows[i], columns[j]]


def mirror(floating[:, :] A, Py_ssize_t start, Py_ssize_t stop):
    # Memory is fast only in long runs, so each tile is read whole into a buffer and turned there.
    cdef Py_ssize_t i, j, top = stop, height, n = A.shape[0], width = stop - start
    cdef Py_ssize_t most_rows = 256, stride = width | 1
    if n > 1 and A.strides[1] != sizeof(floating):
        raise ValueError("The rows must be contiguous.")
    cdef _Buffer buffer = _Buffer(most_rows * stride * sizeof(floating))
    cdef floating *tile = <floating *>buffer.start
    cdef floating *row
    with nogil:
        while top < n:
            height = min(most_rows, n - top)
            for i in range(height):
                memcpy(tile + i * stride, &A[top + i, start], width * sizeof(floating))
            for j in range(width):
                row = &A[start + j, top]
                for i in range(height):
                    row[i] = tile[i * stride + j]
            top += height
