/* Builds loops.h once for each instruction set, and picks one when the module loads.
 *
 * The baseline uses 128-bit vectors, which every x86-64 and 64-bit Arm CPU has.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { SLT_LINEAR, SLT_POLY, SLT_RBF, SLT_SIGMOID };
enum { SLT_STRIP = 32 };

typedef struct {
    int kind, degree;
    double gamma, coef0;
} slt_profile;

/* A block of the dual problem. n, the length of each row of gram, is a multiple of SLT_STRIP.
 * residual + rise is the gain per unit of raising a coefficient (-inf at its upper bound),
 * residual + fall the cost per unit of lowering it (+inf at its lower bound). */
typedef struct {
    ptrdiff_t n;
    const double *gram;
    double *coef, *residual, *lower, *upper, *diagonal, *rise, *fall;
    double epsilon, tol;
} slt_block;

typedef struct {
    void (*transform)(const slt_profile *, double *, ptrdiff_t, double, const double *);
    void (*strip_dot)(const double *, const int64_t *, ptrdiff_t, const int32_t *,
                      const double *, double *);
    void (*add_four)(const double *const *, const double *, ptrdiff_t, double *);
    int64_t (*pair_steps)(slt_block *, int64_t);
    int64_t (*single_steps)(slt_block *, int64_t);
} slt_loops;

static inline double slt_rise(double c, double upper, double epsilon)
{
    const double rates[] = {epsilon, -epsilon, -INFINITY, -INFINITY}; /* no branch to mispredict */
    return rates[(c >= 0) + 2 * (c >= upper)];
}

static inline double slt_fall(double c, double lower, double epsilon)
{
    return -slt_rise(-c, -lower, epsilon);
}

static inline void slt_set_rates(slt_block *p, ptrdiff_t i)
{
    p->rise[i] = slt_rise(p->coef[i], p->upper[i], p->epsilon);
    p->fall[i] = slt_fall(p->coef[i], p->lower[i], p->epsilon);
}

/* The next kink or bound above, and below, coefficient i. */
static inline double slt_ceiling(const slt_block *p, ptrdiff_t i)
{
    return p->coef[i] < 0 ? 0 : p->upper[i];
}

static inline double slt_floor(const slt_block *p, ptrdiff_t i)
{
    return p->coef[i] > 0 ? 0 : p->lower[i];
}

/* Moves coefficient i towards stop, landing on it exactly if only rounding separates them. */
static inline double slt_move(slt_block *p, ptrdiff_t i, double step, double stop)
{
    double before = p->coef[i];
    int arrives = fabs(step) >= fabs(stop - before) * (1 - 1e-12);
    p->coef[i] = arrives ? stop : before + step;
    slt_set_rates(p, i);
    return p->coef[i] - before;
}

#define SLT_TINY 1e-100 /* stands in for a curvature that is not positive */

#define LANES 2
#define NAME(name) slt_base_##name
#define TARGET
#include "loops.h"
#undef LANES
#undef NAME
#undef TARGET

#if defined(__x86_64__)
#define LANES 4
#define NAME(name) slt_avx2_##name
#define TARGET __attribute__((target("avx2,fma")))
#include "loops.h"
#endif

static const slt_loops *slt_choose_loops(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &slt_avx2_loops;
#endif
    return &slt_base_loops;
}
