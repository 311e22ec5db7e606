/* The source files that have been read, each once. */
#pragma once

struct source_texts;

struct source_texts *source_texts_new(void);
void source_texts_free(struct source_texts *texts);
