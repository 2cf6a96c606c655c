#include "object/go_module.h"

#include <errno.h>

#include "base/arith.h"
#include "object/machine.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

enum {
	MAX_FUNCTIONS = 4 * 1024 * 1024
};

enum part {
	PART_NAMES,
	PART_UNIT_FILES,
	PART_FILES,
	PART_PC_VALUES,
	PART_FUNCTIONS,
	PART_COUNT,
};

/* runtime.pcHeader */
struct table_header {
	uint32_t magic;
	uint16_t zero;
	uint8_t instruction_quantum, pointer_size;
	uint64_t function_count, file_count;
	uint64_t text_address; /* unused since Go 1.26 */
	uint64_t part_offsets[PART_COUNT];
};

/* The words of runtime.moduledata. */
enum {
	WORD_HEADER = 0,
	WORD_PARTS = 1, /* a slice for each: address, length, capacity */
	WORDS_PER_SLICE = 3,
	WORD_MIN_PC = 20,
	WORD_TEXT = 22,
	WORD_FUNCTION_DATA_1_18 = 38,
	WORD_FUNCTION_DATA_1_20 = 40,
	WORD_COUNT,
};

struct finding {
	const struct go_image *image;
	struct table_header header;
	uint64_t header_address, header_offset;
	struct go_module *module;
};

static bool take_parts(const struct finding *finding, const uint64_t *words)
{
	struct go_module *module = finding->module;
	struct file_range *const ranges[PART_COUNT] = { &module->names, &module->unit_files, &module->files,
		                                        &module->pc_values, &module->functions };

	for (size_t part = 0; part < PART_COUNT; part++) {
		const uint64_t *slice = &words[WORD_PARTS + part * WORDS_PER_SLICE];
		const uint64_t *offsets = finding->header.part_offsets;

		if (slice[0] != finding->header_address + offsets[part])
			return false;
		/* Linkers differ on the unit of a slice's length, but the parts follow each other. */
		ranges[part]->offset = finding->header_offset + offsets[part];
		ranges[part]->size = part + 1 < PART_COUNT ? offsets[part + 1] - offsets[part] : slice[1];
		if (!range_fits(ranges[part]->offset, ranges[part]->size, finding->image->source->size))
			return false;
	}
	return true;
}

static int try_module_data(void *context, uint64_t offset)
{
	const struct finding *finding = context;
	const struct go_image *image = finding->image;
	struct go_module *module = finding->module;
	struct go_directory_entry first;
	uint64_t words[WORD_COUNT], data_offset;

	int r = go_image_read_words(image, offset, words, WORD_COUNT);
	if (r < 0)
		return r == -ERANGE ? -ENOENT : r;
	if (words[WORD_HEADER] != finding->header_address || !take_parts(finding, words) ||
	    module->functions.size / sizeof(first) <= module->function_count)
		return -ENOENT;
	r = source_read(image->source, module->functions.offset, &first, sizeof(first));
	if (r < 0)
		return r;
	if (words[WORD_TEXT] + first.entry != words[WORD_MIN_PC])
		return -ENOENT;
	module->text_address = words[WORD_TEXT];

	size_t word = module->format == GO_FORMAT_1_18 ? WORD_FUNCTION_DATA_1_18 : WORD_FUNCTION_DATA_1_20;
	if (go_image_offset_of(image, words[word], &data_offset) == 0 && data_offset < image->source->size)
		module->function_data = (struct file_range){ data_offset, image->source->size - data_offset };
	return 0;
}

static bool header_is_plausible(const struct table_header *header, uint64_t file_size)
{
	for (size_t part = 1; part < PART_COUNT; part++)
		if (header->part_offsets[part] < header->part_offsets[part - 1])
			return false;
	return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) && header->zero == 0 &&
	       header->instruction_quantum == MACHINE_INSTRUCTION_ALIGNMENT &&
	       header->pointer_size == sizeof(uint64_t) && header->function_count > 0 &&
	       header->function_count <= MAX_FUNCTIONS &&
	       header->part_offsets[PART_NAMES] >= sizeof(*header) &&
	       header->part_offsets[PART_FUNCTIONS] < file_size;
}

/* A program may carry another Go program as data. No moduledata points at that one's header. */
static int try_header(void *context, uint64_t offset)
{
	struct finding *finding = context;
	const struct go_image *image = finding->image;

	int r = source_read(image->source, offset, &finding->header, sizeof(finding->header));
	if (r < 0)
		return r == -ERANGE ? -ENOENT : r;
	if (!header_is_plausible(&finding->header, image->source->size) ||
	    go_image_address_of(image, offset, &finding->header_address) < 0)
		return -ENOENT;
	finding->header_offset = offset;
	*finding->module = (struct go_module){
		.format = finding->header.magic == MAGIC_1_18 ? GO_FORMAT_1_18 : GO_FORMAT_1_20,
		.function_count = finding->header.function_count,
	};
	return go_image_find_pointer(image, finding->header_address, try_module_data, finding);
}

int go_module_find(const struct go_image *image, struct go_module *ret)
{
	static const uint8_t starts[][8] = {
		{ 0xf1, 0xff, 0xff, 0xff, 0, 0, 1, sizeof(uint64_t) },
		{ 0xf0, 0xff, 0xff, 0xff, 0, 0, 1, sizeof(uint64_t) },
	};
	struct finding finding = { .image = image, .module = ret };
	int r = -ENOENT;

	if (image->table_offset)
		return try_header(&finding, image->table_offset);
	for (size_t i = 0; i < COUNT_OF(starts) && r == -ENOENT; i++) {
		const struct go_search search = { starts[i], sizeof(*starts), sizeof(*starts), try_header,
			                          &finding };

		r = go_image_search(image, 0, &search);
	}
	return r;
}
