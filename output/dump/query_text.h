/* The query decoder's items as text. */
#pragma once

#include "decoder/query/item.h"
#include "output/text/text.h"

/* "async_branch from=0x401000 ip=0x402000", with any erratum or lost timing; no newline. */
void query_item_text(struct text *text, const struct query_item *item);
