/* Builds the loops for float and for double, with the VEC_BYTES and TARGET of dispatch.h. */
#define REAL_BITS 32
#define real float
#define real_bits uint32_t
#include "loops.h"

#define REAL_BITS 64
#define real double
#define real_bits uint64_t
#include "loops.h"

#undef VEC_BYTES
#undef TARGET
