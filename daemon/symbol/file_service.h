/*
 * Answers errands about files, on the symbolizer's thread: workers find the debug files, and the child
 * reads them. It remembers which files have made trouble.
 */
#pragma once

#include "symbol/errand.h"

struct file_service;

/* When `stop_fd` is readable, downloads and waits for the child end at once. */
int file_service_new(const struct symbolizer_options *options, int stop_fd, struct file_service **ret,
                     struct error *err);

/* Make `stop_fd` readable first. Takes NULL. */
void file_service_free(struct file_service *service);

/* Takes the errand, which file_service_answer() hands back in bounded time, unless this fails. */
int file_service_begin(struct file_service *service, struct errand *errand);

/* Returns an errand whose reply is complete, or NULL. May wait for the child, but never for a worker. */
struct errand *file_service_answer(struct file_service *service);

/* Call file_service_answer() when the descriptor is readable, or after so many ms (-1: never). */
int file_service_fd(const struct file_service *service);
int file_service_timeout_ms(const struct file_service *service);

/* Errands that have begun are still answered. */
void file_service_forget(struct file_service *service, uint64_t file_id);
