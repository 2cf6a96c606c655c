/* Where the server listens, and by which names it may be reached. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct address {
	char host[256]; /* a name or a number, without brackets */
	uint16_t port;
};

/* HOST:PORT, [IPV6]:PORT, or :PORT for all IPv4 interfaces. Port 0 is any free one. Else -EINVAL. */
int address_parse(const char *text, struct address *ret, struct error *err);

struct address_text {
	char text[272];
};

/* As address_parse() and a URL take it. */
struct address_text address_text(const struct address *address);

/* Returns a listening socket, and puts the port that it got into `address`. */
int address_listen(struct address *address, struct error *err);

/* The same, but loopback in place of "all interfaces": where a client on this machine connects. */
struct address address_for_clients(const struct address *address);

bool address_is_loopback(const struct address *address);

/*
 * Whether a request's Host header, which may be NULL, means this server: a number, localhost, the
 * machine's name or the one that it listens on. Another site can point its own name here, but not these.
 */
bool address_accepts_host(const struct address *address, const char *host_header);
