#pragma once

/* Gives libevent our log, and an allocator that it can cope with. It may be called again. */
void libevent_set_up(void);
