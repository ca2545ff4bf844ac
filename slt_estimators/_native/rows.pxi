# Work on dense or sparse rows: kernel tiles, their products, and the rows' hashes.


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
