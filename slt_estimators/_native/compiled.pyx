# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The compiled core. `twin` documents each function, and gives the same answers in NumPy."""

import numpy as np

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dgemv, dtrsm, strsm


cdef extern from "dispatch.h" nogil:
    enum: SLT_STRIP

    ctypedef struct slt_profile:
        int kind, degree
        double gamma, coef0

    ctypedef struct slt_block:
        Py_ssize_t n, stride
        const double *gram
        double *coef
        double *gradient
        double *lower
        double *upper
        double *diagonal
        double *rise
        double *fall
        double epsilon, tol

    ctypedef struct slt_loops:
        void transform(const slt_profile *, double *, Py_ssize_t, double, const double *) nogil
        void strip_dot(const double *, const int64_t *, Py_ssize_t, const int32_t *,
                       const double *, double *) nogil
        void add_four(const double **, const double *, Py_ssize_t, double *) nogil
        int64_t pair_steps(slt_block *, int64_t) nogil
        int64_t single_steps(slt_block *, int64_t) nogil

    const slt_loops *slt_choose_loops()
    void slt_set_rates(slt_block *, Py_ssize_t)


cdef const slt_loops *loops = slt_choose_loops()


def smo(const double[:, ::1] gram, double[::1] coef, double[::1] gradient,
        const double[::1] lower, const double[::1] upper, double epsilon, bint balanced,
        double tol, int64_t max_steps):
    cdef Py_ssize_t i, n = coef.shape[0], padded = gram.shape[1]
    if gram.shape[0] != n or padded < n or padded % SLT_STRIP:
        raise ValueError("The block's rows must be padded to a multiple of STRIP.")
    cdef double[:, ::1] work = np.zeros((7, padded))
    cdef int64_t steps
    cdef slt_block p = slt_block(
        padded, padded, &gram[0, 0], &work[0, 0], &work[1, 0], &work[2, 0], &work[3, 0],
        &work[4, 0], &work[5, 0], &work[6, 0], epsilon, tol)
    with nogil:
        for i in range(n):
            p.coef[i], p.gradient[i], p.diagonal[i] = coef[i], gradient[i], gram[i, i]
            p.lower[i], p.upper[i] = lower[i], upper[i]
        for i in range(padded):
            slt_set_rates(&p, i)
        steps = loops.pair_steps(&p, max_steps) if balanced else loops.single_steps(&p, max_steps)
        for i in range(n):
            coef[i], gradient[i] = p.coef[i], p.gradient[i]
    return steps


def rates(const double[::1] coef, const double[::1] gradient, const double[::1] lower,
          const double[::1] upper, double epsilon):
    cdef Py_ssize_t i, n = coef.shape[0]
    result = np.empty((2, n))
    cdef double[:, ::1] out = result
    cdef double top = -INFINITY, bottom = INFINITY
    cdef slt_block p
    p.coef, p.lower, p.upper = <double *>&coef[0], <double *>&lower[0], <double *>&upper[0]
    p.rise, p.fall, p.epsilon = &out[0, 0], &out[1, 0], epsilon
    for i in range(n):
        slt_set_rates(&p, i)
        out[0, i] += gradient[i]
        out[1, i] += gradient[i]
        top, bottom = max(top, out[0, i]), min(bottom, out[1, i])
    return result[0], result[1], top, bottom


cdef class _Rows:
    """Borrowed buffers of a `Points`."""

    cdef const double[:, ::1] dense
    cdef const double[::1] values, norms
    cdef const int64_t[::1] columns, starts
    cdef Py_ssize_t n, width
    cdef bint sparse

    def __init__(self, points):
        self.norms, self.width = points.norms, points.width
        self.n, self.sparse = self.norms.shape[0], points.starts is not None
        if self.sparse:
            self.values, self.columns, self.starts = points.values, points.columns, points.starts
        else:
            self.dense = points.values


cdef class _Tiles:
    """Computes tiles of the kernel matrix between two sets of rows."""

    cdef _Rows a, b
    cdef slt_profile profile
    cdef Py_ssize_t height, width
    cdef int32_t[::1] slot
    cdef double[:, ::1] strip

    def __init__(self, profile, a, b):
        self.a, self.b = _Rows(a), _Rows(b)
        if self.a.sparse != self.b.sparse or self.a.width != self.b.width:
            raise ValueError("Both sets of rows must have the same layout.")
        self.profile = slt_profile(profile.kind, profile.degree, profile.gamma, profile.coef0)
        cdef Py_ssize_t j, most = 0
        if not self.a.sparse:
            # Narrow rows are limited by the cache that holds the tile, wide ones by BLAS's packing.
            self.height, self.width = (96, 256) if self.a.width <= 64 else (384, 512)
            return
        self.height, self.width = 2048, SLT_STRIP
        for j in range(0, self.b.n, SLT_STRIP):
            most = max(most, self.b.starts[min(j + SLT_STRIP, self.b.n)] - self.b.starts[j])
        self.slot = np.zeros(self.a.width, dtype=np.int32)
        self.strip = np.empty((min(most, self.a.width) + 1, SLT_STRIP))

    cdef void fill(self, Py_ssize_t i, int m, Py_ssize_t j, int n, double *out,
                   int stride) noexcept nogil:
        cdef int r, depth = <int>self.a.width
        cdef double one = 1, zero = 0
        if self.a.sparse:
            self.sparse_products(i, m, j, n, out, stride)
        else:
            dgemm("T", "N", &n, &m, &depth, &one, <double *>&self.b.dense[j, 0], &depth,
                  <double *>&self.a.dense[i, 0], &depth, &zero, out, &stride)
        for r in range(m):
            loops.transform(&self.profile, out + <Py_ssize_t>r * stride, n, self.a.norms[i + r],
                            &self.b.norms[j])

    cdef void sparse_products(self, Py_ssize_t i, int m, Py_ssize_t j, int n, double *out,
                              int stride) noexcept nogil:
        """Spread n rows of b over a dense strip, whose row 0 serves the columns they lack."""
        cdef Py_ssize_t r, k, column
        cdef int32_t used = 0
        cdef double dots[SLT_STRIP]
        memset(&self.strip[0, 0], 0, sizeof(dots))
        for r in range(n):
            for k in range(self.b.starts[j + r], self.b.starts[j + r + 1]):
                column = self.b.columns[k]
                if not self.slot[column]:
                    used += 1
                    self.slot[column] = used
                    memset(&self.strip[used, 0], 0, sizeof(dots))
                self.strip[self.slot[column], r] = self.b.values[k]
        for r in range(m):
            k = self.a.starts[i + r]
            if k == self.a.starts[i + r + 1]:
                memset(dots, 0, sizeof(dots))
            else:
                loops.strip_dot(&self.a.values[k], &self.a.columns[k], self.a.starts[i + r + 1] - k,
                                &self.slot[0], &self.strip[0, 0], dots)
            memcpy(out + r * stride, dots, n * sizeof(double))
        for k in range(self.b.starts[j], self.b.starts[j + n]):
            self.slot[self.b.columns[k]] = 0


def kernel_block(profile, a, b, double[:, :] out):
    cdef _Tiles tiles = _Tiles(profile, a, b)
    cdef Py_ssize_t i = 0, j, m = tiles.a.n, n = tiles.b.n
    if out.shape[0] != m or out.shape[1] != n or (n > 1 and out.strides[1] != 8):
        raise ValueError("The output does not match the rows.")
    cdef int stride = <int>max(out.strides[0] // 8, n)
    with nogil:
        while i < m:
            j = 0
            while j < n:
                tiles.fill(i, min(tiles.height, m - i), j, min(tiles.width, n - j),
                           &out[i, j], stride)
                j += tiles.width
            i += tiles.height


cdef void _add_product(char *form, int m, int n, double *tile, const double *coef, int outputs,
                       double *out) noexcept nogil:
    """Add tile @ coef ("T") or tile.T @ coef ("N") to out, for an m by n tile."""
    cdef int unit = 1
    cdef double one = 1
    if outputs == 1:
        dgemv(form, &n, &m, &one, tile, &n, <double *>coef, &unit, &one, out, &unit)
    elif form[0] == c"T":
        dgemm("N", "N", &outputs, &m, &n, &one, <double *>coef, &outputs, tile, &n, &one, out,
              &outputs)
    else:
        dgemm("N", "T", &outputs, &n, &m, &one, <double *>coef, &outputs, tile, &n, &one, out,
              &outputs)


def kernel_product(profile, a, b, const double[:, ::1] coef, const double[:, ::1] back_coef=None,
                   double[:, ::1] back=None):
    cdef _Tiles tiles = _Tiles(profile, a, b)
    cdef Py_ssize_t i = 0, j
    cdef int m, n, outputs = coef.shape[1]
    if coef.shape[0] != tiles.b.n:
        raise ValueError("The coefficients do not match the rows.")
    result = np.zeros((tiles.a.n, outputs))
    cdef double[:, ::1] out = result
    cdef double[::1] tile = np.empty(min(tiles.height, tiles.a.n) * min(tiles.width, tiles.b.n))
    cdef bint both = back is not None
    with nogil:
        while i < tiles.a.n:
            j, m = 0, min(tiles.height, tiles.a.n - i)
            while j < tiles.b.n:
                n = min(tiles.width, tiles.b.n - j)
                tiles.fill(i, m, j, n, &tile[0], n)
                _add_product("T", m, n, &tile[0], &coef[j, 0], outputs, &out[i, 0])
                if both:
                    _add_product("N", m, n, &tile[0], &back_coef[i, 0], outputs, &back[j, 0])
                j += tiles.width
            i += tiles.height
    return result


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


def solve_rows(const floating[:, :] factor, floating[:, :] rows, bint transposed):
    cdef int m = rows.shape[0], n = rows.shape[1]
    if m == 0 or n == 0:
        return
    cdef Py_ssize_t size = sizeof(floating)
    if factor.shape[0] != n or (n > 1 and (factor.strides[1] != size or rows.strides[1] != size)):
        raise ValueError("The factor and the rows must match, each with contiguous rows.")
    cdef int lda = max(factor.strides[0] // size, n), ldb = max(rows.strides[0] // size, n)
    cdef floating one = 1
    cdef char *form = "N" if transposed else "T"
    with nogil:
        if floating is double:
            dtrsm("L", "U", form, "N", &n, &m, &one, <double *>&factor[0, 0], &lda,
                  &rows[0, 0], &ldb)
        else:
            strsm("L", "U", form, "N", &n, &m, &one, <float *>&factor[0, 0], &lda,
                  &rows[0, 0], &ldb)


cdef inline uint64_t _entry_key(double value, uint64_t column) noexcept nogil:
    cdef uint64_t x
    memcpy(&x, &value, 8)
    x += column * 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 32)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 29)) * 0x94D049BB133111EBULL
    return (x ^ (x >> 32)) * <uint64_t>(value != 0)


def row_keys(points):
    cdef _Rows rows = _Rows(points)
    cdef Py_ssize_t i, k
    cdef uint64_t key
    result = np.empty(rows.n, dtype=np.uint64)
    cdef uint64_t[::1] out = result
    with nogil:
        for i in range(rows.n):
            key = 0
            if rows.sparse:
                for k in range(rows.starts[i], rows.starts[i + 1]):
                    key += _entry_key(rows.values[k], rows.columns[k])
            else:
                for k in range(rows.width):
                    key += _entry_key(rows.dense[i, k], k)
            out[i] = key
    return result
