"""What the programs in tests/programs/heap allocate, and how to find it in a profile."""

ALLOC_SPACE, INUSE_SPACE = 1, 3
EXACT = "--heap-sample", 1
C_PLACES = [
    "by_malloc",
    "by_calloc",
    "by_realloc",
    "by_realloc_of_nothing",
    "by_failed_realloc",
    "by_memalign",
    "by_valloc",
    "by_small_alignment",
    "by_posix_memalign",
]
OPERATOR_PLACES = ["by_new", "by_array_new", "by_nothrow_new", "by_aligned_new"]
TRUE_AMOUNTS = 20, 20 * 1024, 5, 5 * 1024


def amounts(profile, place, **labels):
    """The four values of the stacks whose leaf is this function."""

    def is_there(sample):
        return sample.names[0] == place and labels.items() <= sample.labels.items()

    return tuple(profile.total(is_there, column) for column in range(4))
