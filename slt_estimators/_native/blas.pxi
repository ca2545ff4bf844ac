# Products, factors and triangular solves in place, by SciPy's BLAS and LAPACK, without the GIL.
#
# SciPy may be built with 32-bit or with 64-bit BLAS integers, and not as the one that this module
# was compiled beside. A cimport would fix their width. So the routines are looked up on import,
# and each size is passed as a 64-bit integer, whose first four bytes are the same number in 32 bits.

import sys

if sys.byteorder != "little":
    raise ImportError("its calls of BLAS need a little-endian CPU")

ctypedef int64_t *integer
ctypedef void (*gemm)(char *, char *, integer, integer, integer, void *, const void *, integer, const void *,
                      integer, void *, void *, integer) noexcept nogil
ctypedef void (*trsm)(char *, char *, char *, char *, integer, integer, void *, const void *, integer,
                      void *, integer) noexcept nogil
ctypedef void (*potrf)(char *, integer, void *, integer, integer) noexcept nogil


cdef void *_routine(str name, library=cython_blas) except NULL:
    capsule = library.__pyx_capi__[name]
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef gemm _dgemm = <gemm>_routine("dgemm"), _sgemm = <gemm>_routine("sgemm")
cdef trsm _dtrsm = <trsm>_routine("dtrsm"), _strsm = <trsm>_routine("strsm")
cdef potrf _dpotrf = <potrf>_routine("dpotrf", cython_lapack)
cdef potrf _spotrf = <potrf>_routine("spotrf", cython_lapack)


cdef (int64_t, bint) _layout(const floating[:, :] A) except *:
    """Return BLAS's leading dimension of A, and whether its rows are the contiguous direction."""
    cdef Py_ssize_t item = sizeof(floating)
    if max(A.shape[0], A.shape[1], A.strides[0] // item, A.strides[1] // item) > INT_MAX:
        raise ValueError("A side of the matrix is too long for BLAS.")
    if A.strides[1] == item or A.shape[1] == 1:
        return max(A.strides[0] // item, A.shape[1]), True
    if A.strides[0] == item or A.shape[0] == 1:
        return max(A.strides[1] // item, A.shape[0]), False
    raise ValueError("The rows or the columns must be contiguous.")


def subtract_product(floating[:, :] out, const floating[:, :] A, const floating[:, :] B):
    cdef int64_t m = out.shape[0], n = out.shape[1], depth = A.shape[1], lda, ldb, ldc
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
    cdef gemm multiply = _dgemm if floating is double else _sgemm
    with nogil:
        multiply(form_b, form_a, &n, &m, &depth, &minus, &B[0, 0], &ldb, &A[0, 0], &lda, &one,
                 &out[0, 0], &ldc)


def factorise(floating[:, :] A):
    cdef int64_t i, n = A.shape[0], lda, failed = 0
    cdef bint by_rows
    lda, by_rows = _layout(A)
    if not 0 < n == A.shape[1] or not by_rows:
        raise ValueError("The matrix must be square, with contiguous rows.")
    cdef potrf routine = _dpotrf if floating is double else _spotrf
    with nogil:
        routine("U", &n, &A[0, 0], &lda, &failed)
        for i in range(n):
            failed |= not isfinite(A[i, i])
    return not failed


def solve_rows(const floating[:, :] factor, floating[:, :] rows, bint transposed):
    cdef int64_t m = rows.shape[0], n = rows.shape[1], lda, ldb
    cdef bint factor_by_rows, by_rows
    if m == 0 or n == 0:
        return
    lda, factor_by_rows = _layout(factor)
    ldb, by_rows = _layout(rows)
    if factor.shape[0] != n or not (factor_by_rows and by_rows):
        raise ValueError("The factor and the rows must match, each with contiguous rows.")
    cdef _Buffer lines
    if floating is double:  # our own loop is up to twice as fast as OpenBLAS's, in this case alone
        if not transposed and m * sizeof(double) >= SLT_PANEL_BYTES:
            lines = _Buffer(n * SLT_PANEL_BYTES)
            with nogil:
                _loops(8).substitute(&factor[0, 0], lda, n, &rows[0, 0], ldb, m,
                                     <double *>lines.start)
            return
    cdef floating one = 1
    cdef char *form = "N" if transposed else "T"
    cdef trsm solve = _dtrsm if floating is double else _strsm
    with nogil:
        solve("L", "U", form, "N", &n, &m, &one, &factor[0, 0], &lda, &rows[0, 0], &ldb)
