#include "view/web/token.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

enum {
	RANDOM_BYTES = 16,
	LEAST_LENGTH = 16,
};

/* They need no escaping in a URL or a header. */
#define TOKEN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

int token_generate(struct token *ret, struct error *err)
{
	uint8_t random[RANDOM_BYTES];

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return error_errno(err, "getting random bytes for a token");
	*ret = (struct token){ 0 };
	text_from_bytes_hex(ret->text, random, sizeof(random));
	return 0;
}

int token_read(const char *store_dir, struct token *ret, struct error *err)
{
	scoped_value(buffer_done) struct buffer content = { 0 };
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/token", store_dir);
	scoped(close) int fd = open_regular_at(AT_FDCWD, path);
	if (fd < 0)
		return error_code(err, fd, "reading %s", path);
	if (fstat(fd, &status) < 0)
		return error_errno(err, "reading %s", path);
	if (status.st_mode & (S_IRWXG | S_IRWXO))
		return error_set(err, -EPERM,
		                 "%s is open to other users; delete it to get a new token, or chmod 600 it",
		                 path);

	int r = read_to_end(fd, sizeof(ret->text), &content);
	const char *text = buffer_text(&content);
	size_t length = strspn(text, TOKEN_CHARACTERS);
	if (r < 0 || length < LEAST_LENGTH || length >= sizeof(ret->text) ||
	    (text[length] && !text_equal(text + length, "\n")))
		return error_set(err, -EBADMSG,
		                 "%s does not hold 16 to 128 letters, digits, '-' or '_'; delete it to get a "
		                 "new token",
		                 path);
	*ret = (struct token){ 0 };
	memcpy(ret->text, text, length);
	return 0;
}

/* By way of another name, so that a crash leaves no empty token behind. */
static int write_token(const char *store_dir, const struct token *token, struct error *err)
{
	scoped(close) int dir_fd = open(store_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	unlinkat(dir_fd, "token.new", 0);
	scoped(close) int fd = openat(dir_fd, "token.new", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0 && dprintf(fd, "%s\n", token->text) >= 0 && fsync(fd) == 0 &&
	    renameat(dir_fd, "token.new", dir_fd, "token") == 0)
		return 0;

	int r = error_errno(err, "writing %s/token", store_dir);
	unlinkat(dir_fd, "token.new", 0);
	return r;
}

int token_read_or_create(const char *store_dir, struct token *ret, struct error *err)
{
	int r = token_read(store_dir, ret, err);

	if (r != -ENOENT)
		return r;
	r = token_generate(ret, err);
	return r < 0 ? r : write_token(store_dir, ret, err);
}

bool token_accepts(const struct token *token, const char *given)
{
	size_t length = strlen(token->text);
	unsigned differences = 0;

	if (!length || !given || strlen(given) != length)
		return false;
	for (size_t i = 0; i < length; i++)
		differences |= (unsigned char)(token->text[i] ^ given[i]);
	return differences == 0;
}
