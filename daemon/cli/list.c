/* everprof list: one page of the store's profiles. */
#include <inttypes.h>

#include "base/arith.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/paging.h"
#include "cli/selection.h"
#include "store/listing.h"
#include "store/timestamp.h"
#include "view/text_table.h"

#define USAGE "Usage: everprof list [OPTIONS]\n\nShows one page of the stored profiles, the oldest first."

struct list_settings {
	struct selection_settings selection;
	struct paging_settings paging;
	bool json, with_bytes;
};

static void list_settings_done(struct list_settings *settings)
{
	selection_settings_done(&settings->selection);
}

static int option_format(const char *value, void *field, struct error *err)
{
	*(bool *)field = text_equal(value, "json");
	if (!*(bool *)field && !text_equal(value, "text"))
		return error_set(err, -EINVAL, "a list is text or json, not '%s'", value);
	return 0;
}

static const struct option list_options[] = {
	{ "format", 0, "NAME", "text or json", option_format, offsetof(struct list_settings, json) },
	{ "json", 0, NULL, "The same as --format json", option_flag, offsetof(struct list_settings, json) },
	{ "profile-bytes", 0, NULL, "JSON, with each profile as gzip pprof in base64", option_flag,
	  offsetof(struct list_settings, with_bytes) },
	{ 0 },
};

static void add_row(struct text_table *table, const struct store_entry *entry)
{
	scoped_value(buffer_done) struct buffer labels = { 0 };

	array_each(label, &entry->labels)
		if (!text_equal(label->key, "service_name"))
			buffer_printf(&labels, "%s%s=%s", labels.size ? " " : "", label->key, label->value);
	text_table_cell(table, STYLE_PLAIN, "%" PRId64, entry->sequence);
	text_table_cell(table, STYLE_PLAIN, "%s", timestamp_local(entry->time_ns).text);
	text_table_cell(table, STYLE_PLAIN, "%s", quantity_text(entry->duration_ns, "nanoseconds").text);
	text_table_cell(table, STYLE_PLAIN, "%s", entry->type);
	text_table_cell(table, STYLE_PLAIN, "%s", quantity_text(entry->total, entry->unit).text);
	text_table_cell(table, STYLE_PLAIN, entry->pid ? "%" PRIu32 : "-", entry->pid);
	text_table_cell(table, STYLE_BOLD, "%s", labels_get(&entry->labels, "service_name") ?: "-");
	text_table_cell(table, STYLE_DIM, "%s", buffer_text(&labels));
}

static int print_table(const struct store_page *page, struct error *err)
{
	struct terminal terminal = terminal_of(stdout);
	scoped_value(text_table_done) struct text_table table = { .terminal = &terminal };

	if (!page->entries.count) {
		log_info("no stored profile matches the selection");
		return 0;
	}
	text_table_column(&table, COLUMN_NUMBER, "Name");
	text_table_column(&table, COLUMN_TEXT, "Start");
	text_table_column(&table, COLUMN_NUMBER, "Duration");
	text_table_column(&table, COLUMN_TEXT, "Type");
	text_table_column(&table, COLUMN_NUMBER, "Total");
	text_table_column(&table, COLUMN_NUMBER, "PID");
	text_table_column(&table, COLUMN_NAME, "Service");
	text_table_column(&table, COLUMN_OPTIONAL, "Labels");
	array_each(entry, &page->entries)
		add_row(&table, entry);
	if (text_table_print(&table) < 0)
		return error_no_memory(err);
	fflush(stdout);
	if (*page->next_token)
		log_info("there are more; go on with --page-token %s", page->next_token);
	return 0;
}

static int print_json(struct store_reader *reader, const struct selection *selection,
                      const struct store_page *page, bool with_bytes, struct error *err)
{
	scoped_value(buffer_done) struct buffer json = { 0 };
	int r = listing_append_json(reader, selection, page, with_bytes, &json, err);

	if (r == 0)
		puts(buffer_text(&json));
	return r;
}

static int list(const struct list_settings *settings, const struct selection *selection, struct error *err)
{
	scoped(store_reader_close) struct store_reader *reader = NULL;
	scoped_value(store_page_done) struct store_page page = { 0 };
	int r = store_reader_open(selection_settings_store(&settings->selection), &reader, err);

	if (r < 0 || (r = store_list(reader, selection, settings->paging.token,
	                             paging_next_size(&settings->paging, 0), &page, err)) < 0)
		return r;
	if (selection->from_ns || selection->to_ns)
		selection_echo(selection);
	r = settings->json || settings->with_bytes
	            ? print_json(reader, selection, &page, settings->with_bytes, err)
	            : print_table(&page, err);
	if (r == 0 && (fflush(stdout) != 0 || ferror(stdout)))
		return error_errno(err, "cannot write to standard output");
	return r;
}

int command_list(int argc, char **argv)
{
	scoped_value(list_settings_done) struct list_settings settings = { 0 };
	scoped_value(selection_done) struct selection selection = { 0 };
	const struct paging_command command = { "list",           USAGE,        &settings.selection,
		                                &settings.paging, list_options, &settings };
	struct error err;
	int r = paging_command_parse(&command, argc, argv, &selection, &err);

	if (r != 0)
		return options_exit_status(r, &err);
	r = list(&settings, &selection, &err);
	return r < 0 ? command_fail_by_code(r, &err) : EXIT_SUCCESS;
}
