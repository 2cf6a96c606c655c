/* Telling a damaged store from a stranger's file, and putting it out of the way. Nothing is ever deleted. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* How an account of damage ends. */
#define DAMAGE_REMEDY "; move it away to start a new one"

/* A store keeps the index of its log also when it is closed, so this outlasts a ruined header. */
bool damage_spared_log_index(const char *dir);

/* Whether there is a log with contents, and a database without. */
bool damage_emptied_database(const char *dir);

/*
 * SQLite opens its three files by name, one after another. Until the returned descriptor is closed, they
 * are not set aside. It is -1 for who cannot open the lock, and so is not in the writer's process.
 */
int damage_pin_files(const char *dir);

/*
 * Moves the database into a new folder within `dir`, and logs that. `err` comes with the account of the
 * damage. Fails if there are too many such folders, which bounds what a failing disk can pile up.
 */
int damage_set_aside(const char *dir, int lock_fd, struct error *err);
