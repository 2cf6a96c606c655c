/* read_input KIND FILE: reads a file as the daemon reads input of that kind, and prints what it has against
 * it. */
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/agent/agent_config.h"
#include "label/pod.h"
#include "label/relabel.h"
#include "object/object.h"
#include "runtime/jit/file.h"
#include "store/block.h"

static int read_object(const char *path, int fd, struct error *err)
{
	scoped(object_free) struct object *object = NULL;
	int r = object_new(fd, 0, &object, err);

	return r == 0 && object_damage(object) ? error_set(err, -EBADMSG, "%s", object_damage(object)) : r;
}

static int read_jit_file(enum jit_file_kind kind, int fd, struct error *err)
{
	struct jit_file *file = jit_file_new(kind, NULL, (struct jit_dump_mapping){ 0 });

	if (!file)
		return error_no_memory(err);
	file->fd = dup(fd);
	jit_file_read(file, NULL);

	int r = file->news.problem;
	jit_file_free(file);
	return r < 0 ? error_code(err, r, "the file is not used") : 0;
}

static int read_perf_map(const char *path, int fd, struct error *err)
{
	return read_jit_file(JIT_PERF_MAP, fd, err);
}

static int read_jitdump(const char *path, int fd, struct error *err)
{
	return read_jit_file(JIT_DUMP, fd, err);
}

static void on_pod(void *err, json_t *object)
{
	scoped(pod_free) struct pod *pod = NULL;

	pod_new(object, &pod, err);
}

static int read_pod(const char *path, int fd, struct error *err)
{
	const struct json_shape shape = { .members = pod_members };
	scoped_value(json_sieve_done) struct json_sieve sieve = { &shape, on_pod, on_pod, err };
	char piece[16384];

	for (ssize_t size; (size = read(fd, piece, sizeof(piece))) > 0;)
		if (!json_sieve_feed(&sieve, piece, size))
			return error_set(err, -EBADMSG, "the stream is refused");
	return err->message[0] ? -EINVAL : 0;
}

static int read_block(const char *path, int fd, struct error *err)
{
	scoped_value(buffer_done) struct buffer packed = { 0 }, plain = { 0 };
	scoped_value(block_codec_done) struct block_codec codec = { 0 };
	int r = read_to_end(fd, MIB, &packed)
	                ?: block_decompress(&codec, cursor_over(packed.bytes, packed.size), &plain);

	return r < 0 ? error_code(err, r, "the block is not used") : 0;
}

/* Applies a configuration's rules to the label `a`. */
static int read_rules(const char *path, int fd, struct error *err)
{
	scoped(agent_config_free) struct agent_config *config = NULL;
	scoped_value(buffer_done) struct buffer text = { 0 };
	scoped_value(labels_done) struct labels labels = { 0 };

	if (labels_set(&labels, "a", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!") < 0)
		return error_no_memory(err);

	int r = agent_config_read_file(path, true, &text, err)
	                ?: agent_config_new(&(struct assignments){ 0 }, path, &text, &config, err);
	return r != 0 ? r : relabel_apply(&config->settings.rules, &labels, NULL, err);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *kind;
		int (*read)(const char *path, int fd, struct error *err);
	} readers[] = {
		{ "object", read_object }, { "perf-map", read_perf_map }, { "jitdump", read_jitdump },
		{ "pod", read_pod },       { "block", read_block },       { "rules", read_rules },
	};
	scoped(close) int fd = argc == 3 ? open(argv[2], O_RDONLY | O_CLOEXEC) : -1;
	struct error err = { "" };

	for (size_t i = 0; fd >= 0 && i < COUNT_OF(readers); i++) {
		if (!text_equal(argv[1], readers[i].kind))
			continue;
		if (readers[i].read(argv[2], fd, &err) >= 0)
			return EXIT_SUCCESS;
		fprintf(stderr, "%s\n", err.message);
		return EXIT_FAILURE;
	}
	fprintf(stderr, "usage: read_input object|perf-map|jitdump|pod|block|rules FILE\n");
	return 2;
}
