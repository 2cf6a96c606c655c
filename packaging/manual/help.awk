# Reads `everprof --help`, then for each command a form feed with its name and its help. Fills
#   command[c], summary[name], usage[c], prose[c] and options[c], for c from 1 to commands;
#   letter[c, o], long[c, o], value[c, o], help[c, o] and group[c, o], for o from 1 to options[c].

/^\f/ {
	command[c = ++commands] = substr($0, 2)
	title = ""
	next
}

!c {
	if (/^  [a-z]/)
		summary[$1] = after_first_word($0)
	next
}

/^Usage: |^       everprof / && prose[c] == "" {
	usage[c] = usage[c] substr($0, 8) "\n"
	next
}

/^[A-Z].*:$/ && previous == "" && !/\. / {
	title = substr($0, 1, length($0) - 1)
	previous = $0
	next
}

/^(  -[A-Za-z], |      )--[a-z]/ && title != "" {
	o = ++options[c]
	group[c, o] = title
	letter[c, o] = /^  -/ ? substr($0, 4, 1) : ""
	split(substr($0, 9), columns, /  +/)
	long[c, o] = columns[1]
	sub(/ .*/, "", long[c, o])
	value[c, o] = after_first_word(columns[1])
	help[c, o] = substr($0, 9 + length(columns[1]))
	sub(/^ +/, "", help[c, o])
	previous = $0
	next
}

# A long option's help stands on the next line.
/^          / && options[c] && help[c, o] == "" {
	help[c, o] = $0
	sub(/^ +/, "", help[c, o])
	next
}

{
	if (title == "" || $0 != "")
		prose[c] = prose[c] $0 "\n"
	previous = $0
}

function after_first_word(text) {
	sub(/^ *[^ ]+ */, "", text)
	return text
}

function replace(text, old, new,    result, at) {
	while ((at = index(text, old)) > 0) {
		result = result substr(text, 1, at - 1) new
		text = substr(text, at + length(old))
	}
	return result text
}

# Quoted for bash and zsh.
function quoted(text) {
	return "'" replace(text, "'", "'\\''") "'"
}

# What the operands of a command are: "command", "file" or "".
function operands(c) {
	return usage[c] ~ /COMMAND/ ? "command" : usage[c] ~ /FILE/ ? "file" : ""
}

# What an option's value is: "", "file", "dir", "pid", "unit", "choice" or "other".
function kind(c, o) {
	if (value[c, o] == "")
		return ""
	if (value[c, o] ~ /^(FILE|PATH)/)
		return "file"
	if (value[c, o] ~ /^DIR/)
		return "dir"
	if (value[c, o] ~ /^PID/)
		return "pid"
	if (long[c, o] == "unit")
		return "unit"
	return choices(c, o) != "" ? "choice" : "other"
}

# The words of a value such as "self|total", or of a help text such as "auto (the default), bpf or perf".
function choices(c, o,    text) {
	if (value[c, o] ~ /^[a-z]+(\|[a-z]+)+$/)
		return replace(value[c, o], "|", " ")
	text = help[c, o]
	gsub(/ \([^)]*\)|, or a .*$/, "", text)
	sub(/^[A-Z][a-z ]*: /, "", text)
	if (text !~ /^[a-z-]+((, | or )[a-z-]+)*$/)
		return ""
	gsub(/, | or /, " ", text)
	return text
}
