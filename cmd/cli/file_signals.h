/* Turns the signals that files cause into failures like any other. */
#pragma once

/* A write past the size limit then fails, and a mapped file that shrinks ends the process. */
void catch_file_signals(void);
