/*
 * Reads a text file that a person may have saved: any line ends, with or without a byte-order mark.
 */
#pragma once

#include "decoder/base/failure.h"

#include <stdio.h>

#define LINE_LIMIT (1 << 20)

struct line_reader {
    FILE *stream;
    const char *path;     /* the caller's */
    unsigned long number; /* of the last line read */
    char *buffer;
    char *next, *end;    /* what has been read ahead, which a null character follows */
    const char *problem; /* why reading ended early */
};

bool line_reader_open(struct line_reader *reader, const char *path, struct failure *failure);
/* The next line that is not blank, without the space around it. NULL at the end or on trouble. */
char *line_reader_next(struct line_reader *reader);
/* False if reading ended in trouble. */
bool line_reader_close(struct line_reader *reader, struct failure *failure);
