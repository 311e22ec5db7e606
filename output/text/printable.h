/* Names from a recording, made harmless: valid UTF-8 in which every character simply prints. */
#pragma once

#include "output/text/text.h"

/* Anything else becomes '?'. Returns the columns that the text takes on a terminal. */
size_t text_printable(struct text *text, const char *string);
/* The same in at most `width` columns, ending in "..." if that is too few. */
size_t text_printable_fitted(struct text *text, const char *string, size_t width);

/* "map<K, V>::find" becomes "map<" `filler` ">::find". The caller frees the result. */
char *without_template_arguments(const char *name, const char *filler);
