# Completions for bash. They need nothing of the bash-completion package.

function spellings(c, o, separator, prefix) {
	return prefix "--" long[c, o] (letter[c, o] == "" ? "" : separator prefix "-" letter[c, o])
}

function value_action(c, o,    what) {
	what = kind(c, o)
	if (what == "file" || what == "dir")
		return "_everprof_paths " (what == "dir" ? "-d" : "-f")
	if (what == "pid")
		return "_everprof_words \"$(cd /proc && echo [0-9]*)\""
	if (what == "unit")
		return "_everprof_words \"$(systemctl list-units --plain --no-legend -t service,scope,slice " \
			"2>/dev/null | cut -d ' ' -f 1)\""
	return what == "choice" ? "_everprof_words " quoted(choices(c, o)) : ":"
}

function print_command(c,    o, all) {
	for (o = 1; o <= options[c]; o++) {
		all = all " --" long[c, o]
		if (kind(c, o) != "")
			print "\t" spellings(c, o, " | ", command[c] ":") ") " value_action(c, o) " ;;"
	}
	print "\t" command[c] ":*)"
	printf "\t\tif [[ $word == -* ]]; then _everprof_words %s; ", quoted(substr(all, 2))
	if (operands(c) == "command")
		printf "else _everprof_command; "
	else if (operands(c) == "file")
		printf "else _everprof_paths -f; "
	print "fi ;;"
}

END {
	for (c = 1; c <= commands; c++)
		names = names command[c] " "
	print "# bash completion for " version ", generated from its help.\n"
	print "_everprof_words() { mapfile -t COMPREPLY < <(compgen -W \"$1\" -- \"$word\"); }"
	print "_everprof_paths() { compopt -o filenames 2>/dev/null; " \
		"mapfile -t COMPREPLY < <(compgen \"$1\" -- \"$word\"); }"
	print "_everprof_command() { if [[ $word == */* ]]; then _everprof_paths -f; else _everprof_paths -c; fi; }\n"
	print "_everprof() {"
	print "\tlocal word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}"
	print "\tCOMPREPLY=()"
	print "\t# bash makes three words of --name=value."
	print "\t[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}"
	print "\t[[ $word == = ]] && word="
	print "\tif ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then"
	print "\t\t_everprof_words " quoted(names "--help --version")
	print "\t\treturn\n\tfi"
	print "\tif [[ \" ${COMP_WORDS[*]:1:COMP_CWORD-2} \" == *' -- '* ]]; then"
	print "\t\t_everprof_paths -f\n\t\treturn\n\tfi"
	print "\tcase ${COMP_WORDS[1]}:$previous in"
	for (c = 1; c <= commands; c++)
		print_command(c)
	print "\tesac\n}\n\ncomplete -F _everprof everprof"
}
