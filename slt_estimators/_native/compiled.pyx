# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""The compiled core. `numpy_core` documents each function, and gives the same answers in NumPy."""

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
        double *residual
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

include "dual.pxi"
include "rows.pxi"
include "matrices.pxi"
