# Completions for zsh.

function escaped(text) {
	return replace(replace(replace(replace(text, "\\", "\\\\"), "[", "\\["), "]", "\\]"), ":", "\\:")
}

function value_action(c, o,    what) {
	what = kind(c, o)
	if (what == "file" || what == "dir")
		return what == "dir" ? "_files -/" : "_files"
	if (what == "pid")
		return "_sequence _pids"
	if (what == "unit")
		return "_everprof_units"
	return what == "choice" ? "(" choices(c, o) ")" : " "
}

function print_spelling(c, o, spelling, joiner,    rest) {
	rest = "[" escaped(help[c, o]) "]"
	if (kind(c, o) != "")
		rest = joiner rest ":" escaped(value[c, o]) ":" value_action(c, o)
	printf " \\\n\t\t\t%s", quoted((help[c, o] ~ /may repeat/ ? "*" : "") spelling rest)
}

function print_command(c,    o) {
	printf "\t%s)\n\t\t_arguments -s -S", command[c]
	for (o = 1; o <= options[c]; o++) {
		print_spelling(c, o, "--" long[c, o], "=")
		if (letter[c, o] != "")
			print_spelling(c, o, "-" letter[c, o], "+")
	}
	if (operands(c) == "command")
		printf " \\\n\t\t\t'(-)1:command:_command_names -e' '*::arguments:_normal'"
	else if (operands(c) == "file")
		printf " \\\n\t\t\t'*:file:_files'"
	print " ;;"
}

END {
	print "#compdef everprof\n# zsh completion for " version ", generated from its help.\n"
	print "_everprof_units() {"
	print "\tcompadd -- ${${(f)\"$(systemctl list-units --plain --no-legend -t service,scope,slice " \
		"2>/dev/null)\"}%% *}\n}\n"
	print "_everprof() {\n\tlocal -a subcommands=("
	for (c = 1; c <= commands; c++)
		print "\t\t" quoted(command[c] ":" summary[command[c]])
	print "\t)\n\tif ((CURRENT == 2)) || [[ $words[2] == help ]]; then"
	print "\t\t_describe command subcommands\n\t\treturn\n\tfi"
	print "\tshift words\n\t((CURRENT--))\n\tcase $words[1] in"
	for (c = 1; c <= commands; c++)
		print_command(c)
	print "\tesac\n}\n\n_everprof \"$@\""
}
