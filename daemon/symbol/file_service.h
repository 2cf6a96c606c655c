/*
 * Answers errands about files, on the symbolizer's thread: workers find the debug files, and the child
 * reads them. It remembers which files made trouble, and asks less of those.
 */
#pragma once

#include "symbol/downloads.h"
#include "symbol/errand.h"

struct file_service;

/*
 * `downloads` is borrowed, and may be NULL. When `stop_fd` is readable, waits for the child end at once.
 * Returns NULL when out of resources.
 */
struct file_service *file_service_new(uint64_t memory_budget_bytes, struct downloads *downloads, int stop_fd);
void file_service_free(struct file_service *service);

/* Takes the errand, which file_service_answer() hands back in bounded time. */
void file_service_begin(struct file_service *service, struct errand *errand);

/* Returns an errand whose reply is complete, or NULL. May wait for the child, but never for a worker. */
struct errand *file_service_answer(struct file_service *service);

/* Call file_service_answer() when the descriptor is readable, or after so many ms (-1: never). */
int file_service_fd(const struct file_service *service);
int file_service_timeout_ms(const struct file_service *service);

/* Errands that have begun are still answered. */
void file_service_forget(struct file_service *service, uint64_t file_id);
