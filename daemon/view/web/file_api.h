/* The download of a server that shows files instead of a store. */
#pragma once

#include "view/web/exchange.h"

/* The samples of `profile` that the request selects. */
int answer_file_aggregate(const struct profile *profile, const struct request *request, struct reply *reply,
                          struct error *err);
