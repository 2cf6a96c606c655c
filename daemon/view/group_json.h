#pragma once

#include "base/json_writer.h"
#include "view/groups.h"

/* The members name, kind, and where known object, file and line. */
void group_write_json(struct json_writer *json, const struct group *group);

/* Ends the line and prints it. Returns 0 or -ENOMEM. */
int json_print(FILE *out, const struct json_writer *json, struct error *err);
