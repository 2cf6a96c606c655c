# The man page: everprof.1.in, with the commands in place of its line @COMMANDS@.

function escaped(text) {
	text = replace(replace(replace(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq")
	return text ~ /^\./ ? "\\&" text : text
}

# Indented lines are examples, and keep their shape.
function print_prose(text,    lines, count, i, literal) {
	count = split(text, lines, "\n")
	for (i = 1; i <= count; i++) {
		if (literal != (lines[i] ~ /^ /))
			print (literal = !literal) ? ".EX" : ".EE"
		if (lines[i] == "")
			continue
		if (!literal && i > 1 && lines[i - 1] == "")
			print ".PP"
		# A comment beside an example goes below it, to fit a terminal.
		sub(/    +\(/, "\n      (", lines[i])
		print escaped(lines[i])
	}
}

function print_option(c, o) {
	if (group[c, o] != group[c, o - 1])
		print ".SS " escaped(group[c, o])
	print ".TP"
	if (letter[c, o] != "")
		printf "\\fB\\-%s\\fR, ", letter[c, o]
	printf "\\fB\\-\\-%s\\fR%s\n", escaped(long[c, o]), value[c, o] == "" ? "" : " \\fI" escaped(value[c, o]) "\\fR"
	print escaped(help[c, o])
}

function print_commands(    c, o) {
	for (c = 1; c <= commands; c++)
		print ".TP\n.B " command[c] "\n" escaped(summary[command[c]])
	for (c = 1; c <= commands; c++) {
		print ".SH EVERPROF " toupper(command[c])
		printf "%s", replace(escaped(usage[c]), "\n", "\n.br\n")
		print_prose(prose[c])
		for (o = 1; o <= options[c]; o++)
			if (group[c, o] != "General")
				print_option(c, o)
	}
	print ".SH OPTIONS OF EVERY COMMAND"
	for (o = 1; o <= options[1]; o++)
		if (group[1, o] == "General")
			print_option(1, o)
}

END {
	printf ".TH EVERPROF 1 %s \"%s\" \"User Commands\"\n", date, version
	while ((getline line <(here "/everprof.1.in")) > 0)
		if (line == "@COMMANDS@")
			print_commands()
		else
			print line
}
