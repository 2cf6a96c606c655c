#include "symbol/debuginfod.h"

#include <curl/curl.h>

#include "base/arith.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "symbol/elf_file.h"

enum {
	CONNECT_SECONDS = 10,
	/* A server may need a while to unpack a package before it sends the first byte. */
	SLOW_SECONDS = 90,
	SLOW_BYTES_PER_SECOND = 1024,
	TOTAL_SECONDS = 30 * 60,
};

DEFINE_SCOPED(CURL *, curl_easy_cleanup)
DEFINE_SCOPED(CURLM *, curl_multi_cleanup)

struct transfer {
	CURL *curl;
	const struct download_cache *cache;
	int fd;
	uint64_t written_bytes, room_bytes;
	int failure;
};

static int make_room(struct transfer *transfer, uint64_t needed_bytes)
{
	curl_off_t announced = 0;

	if (needed_bytes <= transfer->room_bytes)
		return 0;
	curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);

	uint64_t total_bytes = announced > 0 ? max(needed_bytes, (uint64_t)announced) : needed_bytes;
	if (total_bytes > transfer->cache->quota_bytes)
		return -EFBIG;
	/* Only as the bytes arrive, so that a size that is merely claimed does not empty the cache. */
	transfer->room_bytes =
		min(needed_bytes * 2, announced > 0 ? total_bytes : transfer->cache->quota_bytes);
	download_cache_make_room(transfer->cache, transfer->room_bytes);
	return 0;
}

static size_t write_body(char *bytes, size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;

	transfer->written_bytes += size;
	transfer->failure =
		make_room(transfer, transfer->written_bytes) ?: write_all(transfer->fd, bytes, size);
	return transfer->failure < 0 ? 0 : size;
}

/* Redirections are not followed: they lead to hosts that the user has not named. */
static void configure(struct transfer *transfer, const char *url)
{
	CURL *curl = transfer->curl;

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "everprof");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* do not wait for a name lookup that hangs */
	curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SLOW_SECONDS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, (long)SLOW_BYTES_PER_SECOND);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TOTAL_SECONDS);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, write_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
}

static CURLcode perform(CURL *curl, int stop_fd)
{
	scoped(curl_multi_cleanup) CURLM *multi = curl_multi_init();
	struct curl_waitfd stop = { stop_fd, CURL_WAIT_POLLIN };
	int running = 1, left;

	if (!multi || curl_multi_add_handle(multi, curl) != CURLM_OK)
		return CURLE_OUT_OF_MEMORY;
	while (!stop.revents && curl_multi_perform(multi, &running) == CURLM_OK && running)
		curl_multi_poll(multi, &stop, 1, 1000, NULL);

	const CURLMsg *message = curl_multi_info_read(multi, &left);
	CURLcode code = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
	curl_multi_remove_handle(multi, curl);
	return code;
}

static int download(struct transfer *transfer, int stop_fd, struct error *err)
{
	CURLcode code = perform(transfer->curl, stop_fd);
	long status = 0;

	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_set(err, -ECANCELED, "stopped");
	if (status && status != 200)
		return error_set(err, status == 404 ? -ENOENT : -EIO, "the server answers %ld", status);
	if (transfer->failure == -EFBIG)
		return error_set(err, -EFBIG, "a file is larger than --debuginfod-quota");
	if (transfer->failure < 0)
		return error_code(err, transfer->failure, "writing to %s", transfer->cache->path);
	return code == CURLE_OK ? 0 : error_set(err, -EIO, "%s", curl_easy_strerror(code));
}

static bool has_build_id(int fd, const char *build_id)
{
	scoped_value(elf_file_done) struct elf_file elf = { 0 };

	return elf_file_open(&elf, fd, 0) == 0 && text_equal(elf_file_build_id(&elf).hex, build_id);
}

int debuginfod_fetch(const char *server, const char *build_id, const struct download_cache *cache,
                     int stop_fd, struct error *err)
{
	scoped(curl_easy_cleanup) CURL *curl = curl_easy_init();
	scoped_value(buffer_done) struct buffer url = { 0 };
	scoped(close) int fd = download_cache_begin(cache);
	struct transfer transfer = { curl, cache, fd };

	buffer_printf(&url, "%s%sbuildid/%s/debuginfo", server, text_ends_with(server, "/") ? "" : "/",
	              build_id);
	if (!curl || url.failed)
		return error_no_memory(err);
	if (fd < 0)
		return error_code(err, fd, "writing to %s", cache->path);
	configure(&transfer, buffer_text(&url));

	int r = download(&transfer, stop_fd, err);
	if (r < 0)
		return r;
	if (!has_build_id(fd, build_id))
		return error_set(err, -EBADMSG, "the server sends another file than was asked for");
	r = download_cache_commit(cache, fd, build_id);
	return r < 0 ? error_code(err, r, "writing to %s", cache->path) : 0;
}
