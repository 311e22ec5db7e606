/* libpttool: decodes Intel Processor Trace. */
#ifndef PTTOOL_H
#define PTTOOL_H

#ifdef __cplusplus
extern "C" {
#endif

/* The version of this header. */
#define PTTOOL_VERSION "0.1.0"

/* The version of the library that is running. The string is static. */
const char *pttool_version(void);

#ifdef __cplusplus
}
#endif

#endif
