/* Gives the decoder what it does not take for itself: stderr, the environment, a way to exit. */
#pragma once

/* Call it once, before any command runs. */
void set_up_host(void);
