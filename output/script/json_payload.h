/* The payload of a power, PTWRITE or Event Trace sample, as members of a JSON object. */
#pragma once

#include "decoder/base/bytes.h"
#include "output/text/text.h"

/* Adds nothing if the payload is too short for its config. */
void json_payload(struct text *text, uint64_t config, struct bytes payload);
