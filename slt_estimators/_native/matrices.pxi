# Sums, gathers, products and triangular solves on stored matrices, in place.


def add_rows(const double[:, ::1] store, const Py_ssize_t[::1] rows, const double[::1] coef,
             Py_ssize_t start, double[::1] out):
    cdef Py_ssize_t k, v, count = rows.shape[0]
    cdef const double *four[4]
    cdef double weights[4]
    with nogil:
        for k in range(0, count, 4):
            for v in range(4):
                four[v] = &store[rows[min(k + v, count - 1)], start]
                weights[v] = coef[k + v] if k + v < count else 0
            loops.add_four(four, weights, out.shape[0], &out[0])


def gather(const double[:, ::1] store, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] columns,
           double[:, :] out):
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(rows.shape[0]):
            for j in range(columns.shape[0]):
                out[i, j] = store[rows[i], columns[j]]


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
