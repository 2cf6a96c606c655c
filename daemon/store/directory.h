/* The store's directory: what may be in it, who may own it, and the writer's lock. */
#pragma once

#include "base/error.h"

#define STORE_DATABASE_NAME "profiles.db"
#define STORE_LOCK_NAME "lock"
#define STORE_DAMAGED_PREFIX "damaged-"

/*
 * Creates the directory and an empty private database file where they are missing. Returns a
 * descriptor that holds the lock until it is closed.
 */
int directory_claim(const char *dir, struct error *err);

/* With the lock held: makes that empty file again if it has gone. */
int directory_add_database(const char *dir, struct error *err);

/* The database's path, free of symbolic links, if it and its companions are plain files. */
int directory_find_database(const char *dir, char **ret_path, struct error *err);
