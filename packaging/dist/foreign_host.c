/* Linked into the tarball's program alone: fits the bundled libraries to a machine that is not theirs. */
#include <curl/curl.h>
#include <nss.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/arith.h"
#include "handover.h"

/* The linker's --wrap sends the program's calls of curl_easy_init() here. */
CURL *plain_curl_easy_init(void) __asm__("__real_curl_easy_init");
CURL *curl_with_hosts_authorities(void) __asm__("__wrap_curl_easy_init");

static __attribute__((constructor(101))) void arrive(void)
{
	environ = (char **)getauxval(AT_REAL_ENVIRONMENT) ?: environ;

	/* The machine's NSS modules are for its own C library. These services are built into ours. */
	__nss_configure_lookup("hosts", "files dns");
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
}

static const char *find_authorities(void)
{
	static const char *const bundles[] = {
		"/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch, Alpine, NixOS */
		"/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL, Amazon Linux */
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
		"/etc/ssl/ca-bundle.pem",                            /* SUSE */
		"/etc/ssl/cert.pem",
	};
	const char *chosen = getenv("SSL_CERT_FILE");

	if (chosen && *chosen)
		return chosen;
	for (size_t i = 0; i < COUNT_OF(bundles); i++)
		if (access(bundles[i], R_OK) == 0)
			return bundles[i];
	return NULL;
}

/* A default only: a destination's own CA file is set later. */
CURL *curl_with_hosts_authorities(void)
{
	CURL *curl = plain_curl_easy_init();
	const char *bundle = find_authorities();

	if (curl && bundle) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
		curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, bundle);
	}
	return curl;
}
