/* Running out of descriptors is our own trouble and passes: it says nothing about a file or a process. */
#pragma once

/* The negative errno of an open that has just failed. A shortage is logged once, and counted. */
int open_failure(void);

/* How many of the calling thread's opens have met one. A job compares it before and after its work. */
unsigned descriptor_shortages(void);
