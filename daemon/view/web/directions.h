/* How a person gets to the page, from this machine or through ssh. */
#pragma once

#include <stdio.h>

#include "view/web/address.h"
#include "view/web/token.h"

/* Whether the environment is that of an ssh session or a batch job. */
bool directions_seem_remote(void);

/* Prints the page's URL, with its token, on a line of its own. */
void directions_print_url(FILE *out, const struct address *address, const struct token *token);

/* Prints the ssh command that makes that URL work on the user's own machine, if it needs one. */
void directions_print_tunnel(FILE *out, const struct address *address);
