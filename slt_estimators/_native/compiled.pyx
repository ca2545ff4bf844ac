# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""The compiled core. `numpy_core` documents each function, and gives the same answers in NumPy."""

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from .operands import FAR_EXPONENT

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from cython cimport floating
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.limits cimport INT_MAX
from libc.stdint cimport int32_t, int64_t, uint64_t, uintptr_t
from libc.string cimport memcpy


cdef extern from "dispatch.h" nogil:
    ctypedef Py_ssize_t index "ptrdiff_t"

    enum:
        SLT_EXPANDED
        SLT_PANEL_BYTES
        SLT_GROUP
        SLT_CHUNK
        SLT_MOST_FACTORS
        SLT_WORK_ARRAYS

    ctypedef struct slt_factor:
        int metric, shape, degree, starts_term
        index first, width
        double gamma, coef0, weight
        const double *penalties

    ctypedef struct slt_kernel:
        int n_factors
        slt_factor factors[SLT_MOST_FACTORS]
        double far_norm

    ctypedef struct slt_rows:
        index n, width
        const void *values
        const void *norms
        const int64_t *columns
        const int64_t *starts
        const index *picked

    ctypedef struct slt_scratch:
        void *panels
        index n_panels
        int32_t *slot

    ctypedef struct slt_product:
        const void *coef
        index n_columns, n_segments
        const index *ends
        const index *outputs
        double *out
        const void *back_coef
        index back_stride
        double *back

    ctypedef struct slt_point:
        index n
        double *coef
        const double *residual
        const double *lower
        const double *upper
        double epsilon
        int has_intercept

    ctypedef struct slt_status:
        double violation
        index n_movable, n_free

    ctypedef struct slt_source:
        const double *matrix
        index stride, size
        const slt_kernel *kernel
        const slt_rows *points
        const double *diagonal

    ctypedef struct slt_room:
        double *work
        void *store
        void *panels
        double *spare

    ctypedef struct slt_loops:
        void block(const slt_kernel *, const slt_rows *, const slt_rows *, void *, index,
                   const slt_scratch *) nogil
        void product(const slt_kernel *, const slt_rows *, const slt_rows *, const slt_product *,
                     const slt_scratch *) nogil
        void add_rows(const void *, index, const index *, const double *, index, double *,
                      index) nogil
        double dot(const void *, const void *, index) nogil
        void signed_sums(const void *, const void *, const void *, index, index, index,
                         void *) nogil
        int64_t smo(const slt_point *, const index *, index, const void *, index, double, int64_t,
                    double *, double *) nogil
        int64_t solve_small(const slt_point *, double *, const double *, const slt_source *,
                            const index *, double, int64_t, const slt_room *) nogil
        void rates(const slt_point *, double *, double *) nogil
        void status(const slt_point *, double *, unsigned char *, slt_status *) nogil
        void banded_norms(const double *, index, const double *, index, index, double *,
                          double *) nogil
        void substitute(const double *, index, index, double *, index, index, double *) nogil

    int slt_widest_vector()
    const slt_loops *slt_loops_for(int, int)
    index slt_place(const slt_rows *, index)
    double slt_rise(double, double, double)
    double slt_fall(double, double, double)
    bint slt_is_free(double, double, double)


cdef int vector_bytes = slt_widest_vector()


def limit_vectors(int n_bytes):
    """Use vectors of at most 16, 32 or 64 bytes from now on, so that tests can reach each set."""
    global vector_bytes
    vector_bytes = min(n_bytes, slt_widest_vector())


cdef inline const slt_loops *_loops(Py_ssize_t itemsize) noexcept nogil:
    return slt_loops_for(vector_bytes, itemsize == 8)


cdef const void *_address(array) except? NULL:
    """Return where a contiguous array starts. The caller keeps it alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef const void *start = view.buf
    PyBuffer_Release(&view)
    return start


@cython.final
cdef class _Buffer:
    """Uninitialised memory that starts on a cache line. NumPy owns it, so that it is traced."""

    cdef object owner
    cdef void *start

    def __init__(self, Py_ssize_t n_bytes):
        self.owner = np.empty(n_bytes + 64, np.uint8)
        self.start = <void *>((<uintptr_t>_address(self.owner) + 63) & ~<uintptr_t>63)


include "rows.pxi"
include "bookkeeping.pxi"
include "dual.pxi"
include "blas.pxi"
include "matrices.pxi"
include "votes.pxi"
