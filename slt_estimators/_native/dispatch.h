/* Builds the loops for each precision and instruction set, and picks a set at run time.
 *
 * The baseline uses 128-bit vectors, which every x86-64 and 64-bit Arm CPU has. A compiler without
 * GCC's vector extensions, such as Microsoft's, gets the same loops in plain C99. Define
 * SLT_PLAIN_C to get those from any compiler.
 */
#if defined(__GNUC__) && !defined(SLT_PLAIN_C)
#define SLT_HAS_VECTORS 1
#else
#define SLT_HAS_VECTORS 0
#endif
#if SLT_HAS_VECTORS && defined(__x86_64__) && !defined(_WIN32) /* MinGW misaligns wide vectors */
#define SLT_HAS_X86 1
#else
#define SLT_HAS_X86 0
#endif

#include "types.h"
#if SLT_HAS_X86
#include <immintrin.h>
#endif

#define SLT_PASTE(name, bytes, bits) slt_##name##_##bytes##_##bits
#define SLT_NAME(name, bytes, bits) SLT_PASTE(name, bytes, bits)
#define NAME(name) SLT_NAME(name, VEC_BYTES, REAL_BITS)

#define VEC_BYTES 16
#define TARGET
#include "precisions.h"

#if SLT_HAS_X86
#define VEC_BYTES 32
#define TARGET __attribute__((target("avx2,fma")))
#include "precisions.h"

#define VEC_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512dq,avx2,fma")))
#include "precisions.h"
#endif

/* The bytes in the widest vector that this CPU has. */
static int slt_widest_vector(void)
{
#if SLT_HAS_X86
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        return 64;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return 32;
#endif
    return 16;
}

static const slt_loops *slt_loops_for(int vector_bytes, int is_double)
{
#if SLT_HAS_X86
    if (vector_bytes == 64)
        return is_double ? &slt_loops_64_64 : &slt_loops_64_32;
    if (vector_bytes == 32)
        return is_double ? &slt_loops_32_64 : &slt_loops_32_32;
#endif
    return is_double ? &slt_loops_16_64 : &slt_loops_16_32;
}
