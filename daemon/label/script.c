#include "label/script.h"

#include "base/arith.h"
#include "base/cursor.h"
#include "base/text.h"

/* Lists are of words, each between spaces. */
struct interpreter {
	const char *names;          /* without their version */
	const char *inline_letters; /* short options that give the code itself */
	const char *naming_options; /* whose value is what runs */
	const char *value_options;  /* whose value is something else */
};

static const struct interpreter interpreters[] = {
	{ " python pypy ", "c", " -m ", " -W -X --check-hash-based-pycs " },
	{ " java ", "", " -jar -m --module ",
	  " -cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --limit-modules"
	  " --add-opens --add-exports --add-reads --patch-module --enable-native-access --source " },
	{ " node nodejs ", "ep", "", " -r --require --import --loader -C --conditions --title --env-file " },
	{ " ruby ", "e", "", " -I -r -C -E " },
	{ " perl ", "eE", "", " -I " },
	{ " php ", "rS", " -f ", " -c -d -t " },
	{ " julia ", "eE", "", " -t --threads -p --procs -L --load -J --sysimage " },
	{ " lua luajit ", "e", "", " -l " },
	{ " sh bash dash zsh ksh ", "cs", "", " -o -O --rcfile --init-file " },
	{ " dotnet ", "", "", " exec --runtimeconfig --depsfile --additionalprobingpath " },
};

static bool list_has(const char *list, const char *word, size_t length)
{
	for (; length && (list = strchr(list, ' ')) && *++list;)
		if (strncmp(list, word, length) == 0 && list[length] == ' ')
			return true;
	return false;
}

static const struct interpreter *interpreter_of(const char *exe)
{
	const char *name = path_base_name(exe);

	for (size_t i = 0; i < COUNT_OF(interpreters); i++)
		if (list_has(interpreters[i].names, name, strcspn(name, "0123456789")))
			return &interpreters[i];
	return NULL;
}

/* As in -c, -ec or -lane. A longer word is more likely an option with its value attached. */
static bool gives_code(const struct interpreter *interpreter, const char *option)
{
	if (text_equal(option, "-") || text_equal(option, "--eval") || text_equal(option, "--print"))
		return true;
	return option[1] != '-' && strlen(option) <= 5 && strpbrk(option, interpreter->inline_letters);
}

static const char *file_name_or_null(const char *path)
{
	return *path_base_name(path) ? path_base_name(path) : NULL;
}

const char *script_name(const char *exe, const void *arguments, size_t size)
{
	const struct interpreter *interpreter = interpreter_of(exe);
	struct cursor words = cursor_over(arguments, size);

	cursor_text(&words);
	while (interpreter && words.left) {
		const char *word = cursor_text(&words);

		if (list_has(interpreter->naming_options, word, strlen(word)))
			return file_name_or_null(cursor_text(&words));
		if (list_has(interpreter->value_options, word, strlen(word)))
			cursor_text(&words);
		else if (word[0] != '-' && word[0] != '@')
			return file_name_or_null(word);
		else if (text_after(word, "-m") && text_equal(interpreter->naming_options, " -m "))
			return word + strlen("-m");
		else if (word[0] == '-' && gives_code(interpreter, word))
			return NULL;
	}
	return NULL;
}
