/* What the vectorised loops are given. operands.py describes each of these in Python's terms. */
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SLT_LESSER(a, b) ((a) < (b) ? (a) : (b))
#define SLT_GREATER(a, b) ((a) > (b) ? (a) : (b))

enum { SLT_DOT, SLT_EXPANDED, SLT_SQUARED, SLT_ABSOLUTE, SLT_UNEQUAL };
enum { SLT_LINEAR, SLT_POLY, SLT_SIGMOID, SLT_EXP, SLT_MATERN };

/* Rows are taken a panel at a time, one to each lane of this many bytes of vectors. */
enum { SLT_PANEL_BYTES = 256 };
/* The rows that meet a panel in one pass, and those whose values are held for one product. */
enum { SLT_GROUP = 6, SLT_CHUNK = 96 };
/* The float terms of an inner product or distance that are summed before they join the total. */
enum { SLT_RUN = 128 };
enum { SLT_MOST_FACTORS = 16 };

typedef struct {
    int metric, shape, degree, starts_term;
    ptrdiff_t first, width;
    double gamma, coef0, weight;
    const double *penalties;
} slt_factor;

typedef struct {
    int n_factors;
    slt_factor factors[SLT_MOST_FACTORS];
    double far_norm; /* the squared norm beyond which float32 does not expand a distance */
} slt_kernel;

/* Dense rows, or CSR where starts is set. values and norms are floats or doubles. */
typedef struct {
    ptrdiff_t n, width;
    const void *values, *norms;
    const int64_t *columns, *starts;
    const ptrdiff_t *picked; /* if set, where each row is in values or starts, but not in norms */
} slt_rows;

static inline ptrdiff_t slt_place(const slt_rows *rows, ptrdiff_t row)
{
    return rows->picked ? rows->picked[row] : row;
}

/* Room for panels. Sparse rows also need slot, which has a zero for each column. */
typedef struct {
    void *panels;
    ptrdiff_t n_panels;
    int32_t *slot;
} slt_scratch;

/* out[outputs[s][c]] gets the product with column c of coef, over the rows up to ends[s]. */
typedef struct {
    const void *coef;
    ptrdiff_t n_columns, n_segments;
    const ptrdiff_t *ends, *outputs;
    double *out;
    const void *back_coef; /* optional, with a row for each column of coef, padded to a panel */
    ptrdiff_t back_stride;
    double *back;
} slt_product;

/* A point of a dual problem on n rows. */
typedef struct {
    ptrdiff_t n;
    double *coef;
    const double *residual, *lower, *upper;
    double epsilon;
    int has_intercept;
} slt_point;

typedef struct {
    double violation;
    ptrdiff_t n_movable, n_free;
} slt_status;

/* Where a small problem's Gram rows come from: a stored matrix, or else dense points. */
typedef struct {
    const double *matrix;
    ptrdiff_t stride, size; /* in numbers: of one row, and of them all */
    const slt_kernel *kernel;
    const slt_rows *points;
    const double *diagonal;
} slt_source;

/* A problem in either precision, as a shrunk part of it sees it. row returns a Gram row. */
typedef struct {
    slt_point point; /* without a residual */
    int is_double;
    const void *residual, *diagonal;
    void *problem;
    const void *(*row)(void *problem, ptrdiff_t i);
} slt_whole;

/* The memory in which small problems are solved. Each number of rows is padded to whole panels. */
typedef struct {
    double *work;
    void *store;    /* a Gram matrix */
    void *panels;   /* the rows, if their kernel values are to be computed */
    double *spare;  /* an index for each row, then the work arrays and Gram matrix of half of them */
} slt_room;

/* The loops for one precision. work has room for SLT_WORK_ARRAYS padded arrays of doubles. */
enum { SLT_WORK_ARRAYS = 9 };
typedef struct {
    void (*block)(const slt_kernel *, const slt_rows *, const slt_rows *, void *, ptrdiff_t,
                  const slt_scratch *);
    void (*product)(const slt_kernel *, const slt_rows *, const slt_rows *, const slt_product *,
                    const slt_scratch *);
    void (*add_rows)(const void *, ptrdiff_t, const ptrdiff_t *, const double *, ptrdiff_t,
                     double *, ptrdiff_t);
    double (*dot)(const void *, const void *, ptrdiff_t);
    void (*signed_sums)(const void *, const void *, const void *, ptrdiff_t, ptrdiff_t, ptrdiff_t,
                        void *);
    int64_t (*smo)(const slt_point *, const ptrdiff_t *, ptrdiff_t, const void *, ptrdiff_t, double,
                   int64_t, double *, double *);
    int64_t (*solve_small)(const slt_point *, double *, const double *, const slt_source *,
                           const ptrdiff_t *, double, int64_t, const slt_room *);
    void (*rates)(const slt_point *, double *, double *);
    void (*status)(const slt_point *, double *, unsigned char *, slt_status *);
    void (*banded_norms)(const double *, ptrdiff_t, const double *, ptrdiff_t, ptrdiff_t, double *,
                         double *);
    void (*substitute)(const double *, ptrdiff_t, ptrdiff_t, double *, ptrdiff_t, ptrdiff_t,
                       double *);
} slt_loops;

/* residual + slt_rise is the gain per unit of raising a coefficient: -inf at its upper bound. */
static inline double slt_rise(double c, double upper, double epsilon)
{
    const double rates[] = {epsilon, -epsilon, -INFINITY, -INFINITY}; /* no branch to mispredict */
    return rates[(c >= 0) + 2 * (c >= upper)];
}

/* residual + slt_fall is the cost per unit of lowering it: +inf at its lower bound. */
static inline double slt_fall(double c, double lower, double epsilon)
{
    return -slt_rise(-c, -lower, epsilon);
}

/* Whether a coefficient is that of a support vector strictly inside its box. */
static inline int slt_is_free(double c, double lower, double upper)
{
    return (c != 0) & (c > lower * (1 - 1e-8)) & (c < upper * (1 - 1e-8));
}
