# Completions for fish.

function fish_quoted(text) {
	return "'" replace(replace(text, "\\", "\\\\"), "'", "\\'") "'"
}

function value_flags(c, o,    what) {
	what = kind(c, o)
	if (what == "file")
		return " -r -F"
	if (what == "dir")
		return " -x -a '(__fish_complete_directories)'"
	if (what == "pid")
		return " -x -a '(__fish_complete_pids)'"
	if (what == "unit")
		return " -x -a '(__fish_systemctl_services)'"
	if (what == "choice")
		return " -x -a " fish_quoted(choices(c, o))
	return what == "" ? "" : " -x"
}

function print_command(c,    o, start) {
	print "\ncomplete -c everprof -n __fish_use_subcommand -a " command[c] " -d " fish_quoted(summary[command[c]])
	start = "complete -c everprof -n '__everprof_runs " command[c] "'"
	for (o = 1; o <= options[c]; o++)
		print start (letter[c, o] == "" ? "" : " -s " letter[c, o]) " -l " long[c, o] value_flags(c, o) \
			" -d " fish_quoted(help[c, o])
	if (operands(c) == "command")
		print start " -a '(__fish_complete_command)'"
	if (operands(c) != "")
		print start " -F"
}

END {
	print "# fish completion for " version ", generated from its help.\n"
	print "function __everprof_runs\n    set -l words (commandline -opc)\n    test \"$words[2]\" = $argv[1]\nend\n"
	print "complete -c everprof -f"
	print "complete -c everprof -n __fish_use_subcommand -l version -d 'Show the version'"
	for (c = 1; c <= commands; c++)
		print_command(c)
}
