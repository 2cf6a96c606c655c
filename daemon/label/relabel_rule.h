/* A checked rule. Private to relabelling. */
#pragma once

#include "base/pattern.h"
#include "label/relabel.h"

enum relabel_action {
	ACTION_REPLACE,
	ACTION_KEEP,
	ACTION_DROP,
	ACTION_KEEP_EQUAL,
	ACTION_DROP_EQUAL,
	ACTION_HASH_MOD,
	ACTION_LABEL_MAP,
	ACTION_LABEL_DROP,
	ACTION_LABEL_KEEP,
	ACTION_LOWERCASE,
	ACTION_UPPERCASE,
};

struct relabel_rule {
	enum relabel_action action;
	ARRAY(char *) sources;
	char *separator, *target, *replacement;
	struct pattern *regex;
	uint64_t modulus;
};
