/* Loads a libpython with dlopen() and hands it the other arguments. Many pthread keys are taken first. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	pthread_key_t key;

	for (int i = 0; i < 100; i++)
		pthread_key_create(&key, NULL);

	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	int (*python_main)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;
	if (!python_main) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	return python_main(argc - 1, argv + 1);
}
