/* The loops for one type `real`, in vectors of VEC_BYTES. See dispatch.h. */

#define vec NAME(vec)
#define mask NAME(mask)
#define LANES (VEC_BYTES / (REAL_BITS / 8))
#define PANEL (SLT_PANEL_BYTES / (REAL_BITS / 8))
#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 16")
#define ALIGNED __attribute__((aligned(64)))
#define ALL(x) ((real)(x) - (vec){0})
#define LOAD(p) (*(const vec *)(p))
#define STORE(p, v) (*(vec *)(p) = (v))
#define PICK(m, a, b) ((vec)(((mask)(m) & (mask)(a)) | (~(mask)(m) & (mask)(b))))

typedef real vec __attribute__((vector_size(VEC_BYTES), aligned(4), may_alias));
typedef real_bits mask __attribute__((vector_size(VEC_BYTES), aligned(4), may_alias));

#include "vectors.h"
#include "tiles.h"
#include "products.h"
#include "smo.h"
#if REAL_BITS == 64
#include "small_problems.h"
#endif

static const slt_loops NAME(loops) = {
    NAME(block), NAME(product), NAME(add_rows), NAME(smo),
#if REAL_BITS == 64
    NAME(solve_small),
#endif
};

#undef LANES
#undef PANEL
#undef REAL_BITS
#undef real
#undef real_bits
