/*
 * All the sources of names for one binary. What they have learnt stays in plain memory; the files
 * themselves are at hand only between attaching and detaching.
 */
#pragma once

#include "symbol/child/budget.h"
#include "symbol/child/found_lines.h"
#include "symbol/child/function_search.h"

struct file_names;

struct file_names *file_names_new(const struct budget *budget);
void file_names_free(struct file_names *names);

/* Borrows the descriptors, of which any may be -1, and reads what is new. */
void file_names_attach(struct file_names *names, const int fds[QUESTION_FILE_COUNT], uint64_t base,
                       bool with_lines);
void file_names_detach(struct file_names *names);

/* These are for an attached file. */
void file_names_find(struct file_names *names, uint64_t address, struct found_lines *found);
void file_names_search(struct file_names *names, struct function_search *search);
enum symbol_detail file_names_detail(const struct file_names *names);
const char *file_names_problem(const struct file_names *names); /* "" for none */
