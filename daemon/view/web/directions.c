#include "view/web/directions.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/text.h"

#define PLAIN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.:@"

/* The word if it can be pasted into a shell, and ssh would not take it for an option. */
static const char *plain_or(const char *word, const char *fallback)
{
	return word && word[0] && word[0] != '-' && !word[strspn(word, PLAIN_CHARACTERS)] ? word : fallback;
}

/* Where the batch job was submitted, by Slurm, PBS, LSF or Grid Engine, or NULL. */
static const char *login_node(void)
{
	static const char *const variables[] = { "SLURM_SUBMIT_HOST", "PBS_O_HOST", "LSB_SUB_HOST",
		                                 "SGE_O_HOST" };
	const char *host = NULL;

	for (size_t i = 0; !host && i < COUNT_OF(variables); i++)
		host = plain_or(getenv(variables[i]), NULL);
	return host;
}

static const char *user_name(void)
{
	const char *before_sudo = plain_or(getenv("SUDO_USER"), NULL);
	const struct passwd *user = before_sudo ? NULL : getpwuid(getuid());

	return before_sudo ? before_sudo : plain_or(user ? user->pw_name : NULL, "USER");
}

static bool same_first_label(const char *a, const char *b)
{
	size_t length = strcspn(a, ".");

	return length == strcspn(b, ".") && strncmp(a, b, length) == 0;
}

bool directions_seem_remote(void)
{
	return getenv("SSH_CONNECTION") || login_node();
}

void directions_print_url(FILE *out, const struct address *address, const struct token *token)
{
	struct address reached = address_for_clients(address);

	fprintf(out, "http://%s/?token=%s\n", address_text(&reached).text, token->text);
}

void directions_print_tunnel(FILE *out, const struct address *address)
{
	struct address reached = address_for_clients(address);
	struct utsname system = { 0 };
	const char *user = user_name(), *jump = login_node(), *connection = getenv("SSH_CONNECTION");
	char server[64] = "", port[8] = "22";

	if (!address_is_loopback(&reached))
		return;
	uname(&system);

	const char *host = plain_or(system.nodename, "HOST");
	fprintf(out, "From another machine, first run: ssh -N -L %u:%s", reached.port,
	        address_text(&reached).text);
	if (jump && !same_first_label(jump, host)) {
		/* SSH_CONNECTION, which a job inherits, is about the login node. */
		fprintf(out, " -J %s@%s", user, jump);
	} else if (connection && sscanf(connection, "%*s %*s %63s %7[0-9]", server, port) == 2) {
		host = plain_or(server, host);
		if (!text_equal(port, "22"))
			fprintf(out, " -p %s", port);
	}
	fprintf(out, " %s@%s\n", user, host);
}
