/* The loops for one type `real`, in vectors of VEC_BYTES. See dispatch.h. */

#define vec NAME(vec)
#define mask NAME(mask)
#define PANEL (SLT_PANEL_BYTES / (REAL_BITS / 8))
/* A chain of operations goes through this many vectors a statement at a time. On one vector, the CPU
 * would mostly wait for its own last result. */
#define ABREAST (VEC_BYTES == 64 ? 4 : 8)
#define EACH UNROLLED for (int i = 0; i < ABREAST; i++)
#define LOAD(p) (*(const vec *)(p))
#define STORE(p, v) (*(vec *)(p) = (v))

#if SLT_HAS_VECTORS
#define LANES (VEC_BYTES / (REAL_BITS / 8))
#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 16")
#define ALIGNED __attribute__((aligned(64)))
#define PREFETCH(p) __builtin_prefetch(p)
#define ALL(x) ((real)(x) - (vec){0})
#define LANE(v, i) ((v)[i])
#define PICK(m, a, b) ((vec)(((mask)(m) & (mask)(a)) | (~(mask)(m) & (mask)(b))))
typedef real vec __attribute__((vector_size(VEC_BYTES), aligned(4), may_alias));
typedef real_bits mask __attribute__((vector_size(VEC_BYTES), aligned(4), may_alias));
#else /* a vector is one number */
#define LANES 1
#define INLINE static inline
#define UNROLLED
#define ALIGNED
#define PREFETCH(p) (void)(p)
#define ALL(x) ((real)(x))
#define LANE(v, i) (v)
#define PICK(m, a, b) ((m) ? (a) : (b))
typedef real vec;
#endif

#include "vectors.h"
#include "tiles.h"
#include "products.h"
#include "smo.h"
#include "small_problems.h"
#if REAL_BITS == 64
#include "status.h"
#include "substitution.h"
#endif

static const slt_loops NAME(loops) = {
    NAME(block), NAME(product), NAME(add_rows), NAME(dot), NAME(signed_sums), NAME(smo),
    NAME(solve_small),
#if REAL_BITS == 64
    NAME(rates), NAME(status), NAME(banded_norms), NAME(substitute),
#endif
};

#undef LANES
#undef PANEL
#undef REAL_BITS
#undef real
#undef real_bits
