/* Small profiles from text, and back. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* With samples/count and cpu in the given unit of time, which is also the period's. */
struct profile *sketch_cpu(const char *unit);

/* "main,read,k:sys_read": the root first. Frames marked k: are the kernel's, and others those of /bin/app. */
uint32_t sketch_stack(struct profile *profile, const char *frames);
void sketch_sample(struct profile *profile, const char *frames, uint32_t labels, int64_t count, int64_t time);

/* A number if `text` is NULL. */
struct profile_label sketch_label(struct profile *profile, const char *key, const char *text, int64_t number);

/* Asserts that the samples are these, in this order: "main,read 1 10 pid=7\n". */
void assert_samples(const struct profile *profile, const char *expected);
