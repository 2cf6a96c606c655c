"""The man page and the completions, in man and the real shells, against the program's help."""

import os
import pty
import re
import select
import shlex

import pytest

from support.everprof import BUILD, everprof, run, running

SHARE = BUILD / "share"
COMMANDS = re.findall(r"^  ([a-z]+) ", everprof("--help").stdout, re.MULTILINE)


def options_of(command):
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", everprof(command, "--help").stdout, re.MULTILINE))


def complete_in_bash(line, cwd):
    words = shlex.join(line.split(" "))
    script = f"""source {SHARE}/bash-completion/completions/everprof
        COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _everprof; echo "${{COMPREPLY[*]}}" """
    return set(run("bash", "-c", script, cwd=cwd).stdout.split())


def complete_in_fish(line, cwd):
    script = f"source {SHARE}/fish/vendor_completions.d/everprof.fish; complete -C '{line}'"
    output = run("fish", "-c", script, cwd=cwd, env=os.environ | {"HOME": str(cwd.parent)}).stdout
    return {row.split("\t")[0] for row in output.splitlines()}


def complete_in_zsh(line, cwd):
    """zsh completes only at a terminal. Tab here inserts every match, and the next key prints the line."""
    (cwd.parent / ".zshrc").write_text(f"""fpath=({SHARE}/zsh/site-functions $fpath)
        autoload compinit; compinit -u
        insert_all() {{ _main_complete; compstate[insert]=all; compstate[list]= }}
        show() {{ print -r -- $BUFFER >../line; exit }}
        zle -C insert_all complete-word insert_all; zle -N show
        bindkey '^I' insert_all '^A' show
        zle-line-init() {{ print ready }}; zle -N zle-line-init""")
    ours, theirs = pty.openpty()
    environment = os.environ | {"ZDOTDIR": str(cwd.parent), "TERM": "vt100"}
    with running("zsh", "-di", stdin=theirs, stdout=theirs, stderr=theirs, cwd=cwd, env=environment) as zsh:
        screen = b""
        while b"ready" not in screen:
            assert select.select([ours], [], [], 120)[0], screen
            screen += os.read(ours, 4096)
        os.write(ours, f"{line}\t\x01".encode())
        while zsh.poll() is None:
            if select.select([ours], [], [], 0.05)[0]:
                os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return {word.rstrip("=") for word in (cwd.parent / "line").read_text().split()[line.count(" ") :]}


@pytest.fixture(params=[complete_in_bash, complete_in_fish, complete_in_zsh])
def complete(request, tmp_path):
    (tmp_path / "work/some-folder").mkdir(parents=True)
    (tmp_path / "work/some.pb.gz").touch()
    return lambda line: {word.rstrip("/") for word in request.param(line, tmp_path / "work")}


def test_every_command_and_option_is_completed(complete):
    assert {"record", "agent"} < set(COMMANDS) <= complete("everprof ")
    for command in COMMANDS:
        assert complete(f"everprof {command} --") - {"--version"} == options_of(command)


def test_values_are_completed(complete):
    assert complete("everprof record --sampler ") == {"auto", "bpf", "perf"}
    assert complete("everprof list --store some") == {"some-folder"}
    assert complete("everprof report some") == {"some-folder", "some.pb.gz"}
    assert "sha256sum" in complete("everprof record -- sha256s")
    assert not complete("everprof record --frequency ")


def test_the_man_page_has_every_option():
    page = run("man", "--warnings", "-l", SHARE / "man/man1/everprof.1", env=os.environ | {"MANWIDTH": "80"})
    assert page.stderr == ""
    sections = dict(re.findall(r"^([A-Z][A-Z ]+)\n((?:(?: .*)?\n)+)", page.stdout, re.MULTILINE))
    for command in COMMANDS:
        text = sections[f"EVERPROF {command.upper()}"] + sections["OPTIONS OF EVERY COMMAND"]
        assert options_of(command) <= set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))
