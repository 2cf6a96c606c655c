#include "view/web/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include "base/parse.h"
#include "base/scope.h"
#include "base/text.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_."

enum {
	BACKLOG = 128
};

DEFINE_SCOPED(struct addrinfo *, freeaddrinfo)

/* Copies the host that starts the text, and returns what follows it. */
static const char *split_host(const char *text, struct address *ret)
{
	bool bracketed = text[0] == '[';
	const char *host = text + bracketed;
	size_t length = strspn(host, bracketed ? "0123456789abcdefABCDEF:." : NAME_CHARACTERS);

	*ret = (struct address){ 0 };
	if (length >= sizeof(ret->host) || (bracketed && host[length] != ']'))
		return text;
	memcpy(ret->host, host, length);
	return host + length + bracketed;
}

int address_parse(const char *text, struct address *ret, struct error *err)
{
	const char *rest = split_host(text, ret);
	uint64_t port;

	if (rest[0] != ':' || parse_number(rest + 1, 0, UINT16_MAX, &port, NULL) < 0)
		return error_set(err, -EINVAL,
		                 "'%s' is not an address; write HOST:PORT, such as 127.0.0.1:7319", text);
	if (!ret->host[0])
		snprintf(ret->host, sizeof(ret->host), "0.0.0.0");
	ret->port = port;
	return 0;
}

struct address_text address_text(const struct address *address)
{
	struct address_text text;

	snprintf(text.text, sizeof(text.text), strchr(address->host, ':') ? "[%s]:%u" : "%s:%u",
	         address->host, address->port);
	return text;
}

static int listen_on(const struct addrinfo *place, uint16_t *ret_port)
{
	scoped(close) int fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_in6 bound = { 0 }; /* IPv4's port is at the same offset */
	socklen_t size = sizeof(bound);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, place->ai_addr, place->ai_addrlen) < 0 || listen(fd, BACKLOG) < 0 ||
	    getsockname(fd, (struct sockaddr *)&bound, &size) < 0)
		return negative_errno();
	*ret_port = ntohs(bound.sin6_port);
	return take_fd(&fd);
}

int address_listen(struct address *address, struct error *err)
{
	scoped(freeaddrinfo) struct addrinfo *places = NULL;
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	char port[8];

	snprintf(port, sizeof(port), "%u", address->port);
	int r = getaddrinfo(address->host, port, &hints, &places);
	if (r != 0)
		return error_set(err, -EADDRNOTAVAIL,
		                 "cannot listen on %s: %s; give an address of this machine",
		                 address_text(address).text, gai_strerror(r));

	int fd = -EADDRNOTAVAIL;
	for (const struct addrinfo *place = places; place && (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT);
	     place = place->ai_next)
		fd = listen_on(place, &address->port);
	if (fd < 0)
		return error_set(err, fd,
		                 "cannot listen on %s: %s; choose another address, or port 0 for a free one",
		                 address_text(address).text, strerror(-fd));
	return fd;
}

struct address address_for_clients(const struct address *address)
{
	if (text_equal(address->host, "0.0.0.0"))
		return (struct address){ "127.0.0.1", address->port };
	return text_equal(address->host, "::") ? (struct address){ "::1", address->port } : *address;
}

bool address_is_loopback(const struct address *address)
{
	return text_after(address->host, "127.") || text_equal(address->host, "::1") ||
	       text_equal(address->host, "localhost");
}

bool address_accepts_host(const struct address *address, const char *host_header)
{
	struct utsname system = { 0 };
	struct in6_addr number;
	struct address given;
	const char *rest = split_host(host_header ? host_header : "", &given);

	if (!given.host[0] || (rest[0] && rest[0] != ':'))
		return false;
	uname(&system);
	return inet_pton(AF_INET, given.host, &number) == 1 ||
	       inet_pton(AF_INET6, given.host, &number) == 1 || strcasecmp(given.host, "localhost") == 0 ||
	       strcasecmp(given.host, address->host) == 0 || strcasecmp(given.host, system.nodename) == 0;
}
