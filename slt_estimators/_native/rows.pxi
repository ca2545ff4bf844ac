# Work on dense or sparse rows: kernel blocks, and their products.

# A block packs this many bytes of panels at a time, which the CPU's second cache holds.
cdef Py_ssize_t _PACKED_BYTES = 192 * 1024


@cython.final
cdef class _Rows:
    """Borrowed buffers of a `Points`."""

    cdef object points
    cdef slt_rows c
    cdef Py_ssize_t itemsize

    def __init__(self, points):
        self.points = points
        self.itemsize = points.values.itemsize
        self.c = slt_rows(len(points), points.width, _address(points.values),
                          _address(points.norms), NULL, NULL, NULL)
        if points.picked is not None:
            self.c.picked = <const index *>_address(points.picked)
        if points.starts is not None:
            self.c.columns = <const int64_t *>_address(points.columns)
            self.c.starts = <const int64_t *>_address(points.starts)

    cdef void require_like(self, _Rows other) except *:
        if ((self.c.starts == NULL) != (other.c.starts == NULL) or self.c.width != other.c.width
                or self.itemsize != other.itemsize):
            raise ValueError("Both sets of rows must have the same layout.")


@cython.final
cdef class _Scratch:
    """Room to pack some rows into panels."""

    cdef _Buffer buffer
    cdef int32_t[::1] slot
    cdef slt_scratch c

    def __init__(self, _Rows rows, Py_ssize_t most_bytes):
        cdef Py_ssize_t j, most = 0, in_panel = 0, lanes = SLT_PANEL_BYTES // rows.itemsize
        cdef const int64_t *entries
        cdef Py_ssize_t n_lines = rows.c.width + 1
        self.c.n_panels = min(max(most_bytes // (n_lines * SLT_PANEL_BYTES), 1), 16)
        if rows.c.starts != NULL:
            for j in range(rows.c.n):
                entries = rows.c.starts + slt_place(&rows.c, j)
                in_panel = entries[1] - entries[0] + (in_panel if j % lanes else 0)
                most = max(most, in_panel)
            n_lines = min(most, rows.c.width) + 2
            self.slot = np.zeros(rows.c.width, dtype=np.int32)
            self.c.slot = &self.slot[0]
            self.c.n_panels = 1
        self.buffer = _Buffer(self.c.n_panels * n_lines * SLT_PANEL_BYTES)
        self.c.panels = self.buffer.start


cdef void _read_kernel(factors, const slt_rows *rows, slt_kernel *kernel) except *:
    cdef int i
    cdef const double[::1] penalties
    if not 0 < len(factors) <= SLT_MOST_FACTORS:
        raise ValueError("The kernel has too many factors.")
    kernel.n_factors = len(factors)
    kernel.far_norm = INFINITY
    for i, f in enumerate(factors):
        if rows.starts == NULL and f.first + f.width > rows.width:
            raise ValueError("A factor reads columns that the rows lack.")
        kernel.factors[i] = slt_factor(f.metric, f.shape, f.degree, f.starts_term, f.first, f.width,
                                       f.gamma, f.coef0, f.weight, NULL)
        if kernel.factors[i].metric == SLT_EXPANDED:
            kernel.far_norm = min(kernel.far_norm, <double>FAR_EXPONENT / kernel.factors[i].gamma)
        if f.penalties is not None:  # the caller's factors keep them alive
            penalties = f.penalties
            if penalties.shape[0] != f.width or rows.starts != NULL:
                raise ValueError("A factor on codes needs dense rows, and a penalty for each column.")
            kernel.factors[i].penalties = &penalties[0]


def kernel_block(factors, a, b, floating[:, :] out):
    cdef _Rows left = _Rows(a), right = _Rows(b)
    cdef slt_kernel kernel
    left.require_like(right)
    _read_kernel(factors, &left.c, &kernel)
    if (out.shape[0] != left.c.n or out.shape[1] != right.c.n or left.itemsize != sizeof(floating)
            or (right.c.n > 1 and out.strides[1] != sizeof(floating))):
        raise ValueError("The output does not match the rows.")
    if left.c.n == 0 or right.c.n == 0:
        return
    cdef _Scratch scratch = _Scratch(right, _PACKED_BYTES)
    with nogil:
        _loops(sizeof(floating)).block(&kernel, &left.c, &right.c, &out[0, 0],
                                       out.strides[0] // <Py_ssize_t>sizeof(floating), &scratch.c)


def kernel_product(factors, a, b, coef, routing=None, back_coef=None, double[:, ::1] back=None):
    cdef _Rows queries = _Rows(a), anchors = _Rows(b)
    cdef slt_kernel kernel
    cdef slt_product p
    queries.require_like(anchors)
    _read_kernel(factors, &queries.c, &kernel)
    coef = np.ascontiguousarray(coef, a.values.dtype)
    if routing is None:
        routing = np.array([len(coef)]), np.arange(coef.shape[1])[None], coef.shape[1]
    cdef const Py_ssize_t[::1] ends = routing[0]
    cdef const Py_ssize_t[:, ::1] outputs = routing[1]
    if (len(coef) != anchors.c.n or ends[ends.shape[0] - 1] > anchors.c.n
            or outputs.shape[1] != coef.shape[1]):
        raise ValueError("The coefficients do not match the rows.")
    result = np.zeros((routing[2], queries.c.n))
    if not result.size:
        return result.T
    p = slt_product(_address(coef), coef.shape[1], ends.shape[0], <const index *>&ends[0],
                    <const index *>&outputs[0, 0], <double *>_address(result), NULL, 0, NULL)
    if back is not None and anchors.c.n:
        padded = np.zeros((coef.shape[1], queries.c.n + SLT_PANEL_BYTES), coef.dtype)
        padded[:, : queries.c.n] = back_coef.T
        p.back_coef = _address(padded)
        p.back_stride = padded.shape[1]
        p.back = &back[0, 0]
    cdef _Scratch scratch = _Scratch(queries, 0)
    with nogil:
        _loops(queries.itemsize).product(&kernel, &queries.c, &anchors.c, &p, &scratch.c)
    return result.T
