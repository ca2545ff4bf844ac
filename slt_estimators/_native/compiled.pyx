# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""The compiled core. `twin` documents each function, and gives the same answers in NumPy."""

import numpy as np

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dgemv, dtrsm, sgemm, strsm


cdef extern from "dispatch.h" nogil:
    enum: SLT_STRIP

    ctypedef struct slt_profile:
        int kind, degree
        double gamma, coef0

    ctypedef struct slt_block:
        Py_ssize_t n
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
    double slt_rise(double, double, double)
    double slt_fall(double, double, double)
    void slt_set_rates(slt_block *, Py_ssize_t)


cdef const slt_loops *loops = slt_choose_loops()


@cython.final
cdef class _Point:
    """Borrowed buffers of a dual problem, and of a point in it."""

    cdef const double[::1] coef, gradient, lower, upper
    cdef double epsilon, top, bottom
    cdef Py_ssize_t n
    cdef bint balanced

    def __init__(self, problem, coef, gradient):
        self.coef, self.gradient, self.lower, self.upper = coef, gradient, problem.lower, problem.upper
        self.epsilon, self.balanced, self.n = problem.epsilon, problem.balanced, self.coef.shape[0]

    cdef inline double rise(self, Py_ssize_t i) noexcept nogil:
        return self.gradient[i] + slt_rise(self.coef[i], self.upper[i], self.epsilon)

    cdef inline double fall(self, Py_ssize_t i) noexcept nogil:
        return self.gradient[i] + slt_fall(self.coef[i], self.lower[i], self.epsilon)

    cdef inline bint is_free(self, Py_ssize_t i) noexcept nogil:
        cdef double c = self.coef[i]
        return (c != 0) & (c > self.lower[i] * (1 - 1e-8)) & (c < self.upper[i] * (1 - 1e-8))

    cdef void find_extremes(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef double top = -INFINITY, bottom = INFINITY
        for i in range(self.n):
            top, bottom = max(top, self.rise(i)), min(bottom, self.fall(i))
        self.top = top if self.balanced else max(top, -bottom)
        self.bottom = bottom if self.balanced else -self.top


def smo(problem, const double[:, ::1] block, const Py_ssize_t[::1] rows, double[::1] coef,
        gradient, double tol, int64_t max_steps):
    cdef _Point at = _Point(problem, coef, gradient)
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
            p.coef[i], p.gradient[i], p.diagonal[i] = coef[row], at.gradient[row], block[i, i]
            p.lower[i], p.upper[i] = at.lower[row], at.upper[row]
        for i in range(padded):
            slt_set_rates(&p, i)
        if at.balanced:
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


def survey(problem, coef, gradient):
    cdef _Point at = _Point(problem, coef, gradient)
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


def choose(problem, coef, gradient, double[::1] last_used, double now, Py_ssize_t n_kept,
           Py_ssize_t n_each):
    cdef _Point at = _Point(problem, coef, gradient)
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


def measure(problem, coef, gradient):
    cdef _Point at = _Point(problem, coef, gradient)
    cdef Py_ssize_t i, n_free = 0
    cdef double b = 0, loss = 0, gap = 0, residual, own
    at.find_extremes()
    if at.balanced:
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
        residual = at.gradient[i] - b
        own = (at.upper[i] * max(residual - at.epsilon, 0.0)
               - at.lower[i] * max(-residual - at.epsilon, 0.0))
        loss += own
        gap += max(own - at.coef[i] * residual + at.epsilon * fabs(at.coef[i]), 0.0)
    return at.top - at.bottom, b, loss, gap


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
        self.height, self.width = 1024, SLT_STRIP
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
        cdef Py_ssize_t r, k, column, count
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
            k, count = self.a.starts[i + r], self.a.starts[i + r + 1] - self.a.starts[i + r]
            loops.strip_dot(&self.a.values[k] if count else NULL,
                            &self.a.columns[k] if count else NULL, count, &self.slot[0],
                            &self.strip[0, 0], out + r * stride if n == SLT_STRIP else &dots[0])
            if n < SLT_STRIP:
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
