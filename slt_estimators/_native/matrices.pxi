# Sums, gathers, products and triangular solves on stored matrices, in place.


def add_rows(const floating[:, ::1] store, const Py_ssize_t[::1] rows, const double[::1] coef,
             Py_ssize_t start, double[::1] out):
    if rows.shape[0] and out.shape[0]:
        with nogil:
            _loops(sizeof(floating)).add_rows(&store[0, start], store.shape[1],
                                              <const index *>&rows[0], &coef[0], rows.shape[0],
                                              &out[0], out.shape[0])


ctypedef fused copied:
    float
    double


def gather(const floating[:, ::1] store, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] columns,
           copied[:, :] out):
    cdef Py_ssize_t i, j
    cdef const floating *row
    with nogil:
        for i in range(rows.shape[0]):
            row = &store[rows[i], 0]
            for j in range(columns.shape[0]):
                out[i, j] = <copied>row[columns[j]]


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


cdef (int, bint) _layout(const floating[:, :] A) except *:
    """Return BLAS's leading dimension of A, and whether its rows are the contiguous direction."""
    cdef Py_ssize_t size = sizeof(floating)
    if A.strides[1] == size or A.shape[1] == 1:
        return max(A.strides[0] // size, A.shape[1]), True
    if A.strides[0] == size or A.shape[0] == 1:
        return max(A.strides[1] // size, A.shape[0]), False
    raise ValueError("The rows or the columns must be contiguous.")


def subtract_product(floating[:, :] out, const floating[:, :] A, const floating[:, :] B):
    cdef int m = out.shape[0], n = out.shape[1], depth = A.shape[1], lda, ldb, ldc
    cdef bint a_by_rows, b_by_rows, by_rows
    if m == 0 or n == 0 or depth == 0:
        return
    lda, a_by_rows = _layout(A)
    ldb, b_by_rows = _layout(B)
    ldc, by_rows = _layout(out)
    if A.shape[0] != m or B.shape[0] != depth or B.shape[1] != n or not by_rows:
        raise ValueError("The output must match the product, and have contiguous rows.")
    cdef floating one = 1, minus = -1
    cdef char *form_a = "N" if a_by_rows else "T"
    cdef char *form_b = "N" if b_by_rows else "T"
    with nogil:
        if floating is double:
            dgemm(form_b, form_a, &n, &m, &depth, &minus, <double *>&B[0, 0], &ldb,
                  <double *>&A[0, 0], &lda, &one, &out[0, 0], &ldc)
        else:
            sgemm(form_b, form_a, &n, &m, &depth, &minus, <float *>&B[0, 0], &ldb,
                  <float *>&A[0, 0], &lda, &one, &out[0, 0], &ldc)


def solve_rows(const floating[:, :] factor, floating[:, :] rows, bint transposed):
    cdef int m = rows.shape[0], n = rows.shape[1], lda, ldb
    cdef bint factor_by_rows, by_rows
    if m == 0 or n == 0:
        return
    lda, factor_by_rows = _layout(factor)
    ldb, by_rows = _layout(rows)
    if factor.shape[0] != n or not (factor_by_rows and by_rows):
        raise ValueError("The factor and the rows must match, each with contiguous rows.")
    cdef floating one = 1
    cdef char *form = "N" if transposed else "T"
    with nogil:
        if floating is double:
            dtrsm("L", "U", form, "N", &n, &m, &one, <double *>&factor[0, 0], &lda,
                  &rows[0, 0], &ldb)
        else:
            strsm("L", "U", form, "N", &n, &m, &one, <float *>&factor[0, 0], &lda,
                  &rows[0, 0], &ldb)
