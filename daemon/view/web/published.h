/* The file `address` in a store: where the agent that writes it serves, for as long as that agent lives. */
#pragma once

#include "view/web/address.h"

/* Returns a descriptor. The address counts until that is closed. */
int published_address_write(const char *store_dir, const struct address *address, struct error *err);

/* -ESRCH if no agent serves the store. */
int published_address_read(const char *store_dir, struct address *ret, struct error *err);
