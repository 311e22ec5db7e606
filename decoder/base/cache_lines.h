/* Keeps the processor's caches from slowing a buffer that two threads pass back and forth. */
#pragma once

#include <stddef.h>

/*
 * For a thread that is done reading what another wrote, and will write again. The contents are
 * lost. Between the dies of an AMD processor, writing a line that the other core has only read
 * takes four times as long as writing one that it has changed, and no prefetch helps.
 */
void dirty_cache_lines(void *data, size_t size);
