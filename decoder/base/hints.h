/* Hints to the compiler, for the loops that run once for each branch of a trace. */
#pragma once

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE static __attribute__((noinline))
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* So unlikely that a branch beats conditional moves. */
#define HARDLY_EVER(condition) __builtin_expect_with_probability(!!(condition), 1, 0.0001)
/* Inside such a branch, for a compiler that would still use them. */
#define KEEP_AS_BRANCH() __asm__ volatile("")
