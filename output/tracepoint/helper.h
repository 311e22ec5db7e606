/*
 * The process that runs libtraceevent. The library trusts formats and samples: a damaged one can
 * make it crash, loop or print stray memory. So it runs in a fresh copy of this program, which has
 * a limit on its time, and holds nothing but the tracepoints that it is sent.
 */
#pragma once

/* The argv[0] under which main() must call tracepoint_helper_main(). */
#define TRACEPOINT_HELPER_NAME "pttool-tracepoints"

/* Serves the socket on stdin until that is closed. */
_Noreturn void tracepoint_helper_main(void);
