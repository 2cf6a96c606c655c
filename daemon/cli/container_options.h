/* The options that say where the labels of containers and pods come from. */
#pragma once

#include "cli/options.h"
#include "label/containers.h"

/* Fills a struct containers_options. */
extern const struct option container_options[];
