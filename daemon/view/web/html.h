/* The web page as one document, with its style, its code and perhaps a profile inside. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

struct html_page {
	const char *title;             /* may be NULL */
	const struct profile *profile; /* NULL: the page asks its server for a store's profiles */
	bool served;                   /* otherwise the page makes no request, and the browser allows none */
};

int html_append_page(const struct html_page *page, struct buffer *out, struct error *err);

/* The self-contained file of one profile. */
static inline int html_write(const struct profile *profile, struct buffer *out, struct error *err)
{
	return html_append_page(&(struct html_page){ .profile = profile }, out, err);
}
