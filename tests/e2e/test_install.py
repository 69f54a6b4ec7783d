"""What `make install` leaves, tried with the real mandoc, bash and zsh."""
import re
import shlex

import pytest

from support.paths import BUILD, DOWNLOADS, ROOT
from support.terminal import Terminal


def make(runner, *args, **options):
    """Other tests are running what is built, so this builds nothing."""
    return runner("-s", "-C", ROOT, "--old-file=all", f"BUILD={BUILD}", f"DOWNLOADS={DOWNLOADS}",
                  *args, program="make", **options)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def prefix(module_devprof):
    folder = module_devprof.folder / "prefix"
    make(module_devprof, "install", f"PREFIX={folder}")
    return folder


def test_install_and_uninstall(devprof, tmp_path):
    stage = tmp_path / "a stage"
    neighbour = stage / "opt/share/man/man1/other.1"
    neighbour.parent.mkdir(parents=True)
    neighbour.touch()
    make(devprof, "install", f"DESTDIR={stage}", "PREFIX=/opt")
    assert files_in(stage / "opt") >= {
        "bin/devprof", "lib/udev/rules.d/70-devprof.rules", "share/doc/devprof/copyright.musl",
        "share/doc/devprof/installing.md", "share/devprof/init/devprof-collect.service"}
    version = devprof("--version", program=stage / "opt/bin/devprof").stdout
    assert re.fullmatch(r"devprof \d+\.\d+\.\d+\n", version)
    make(devprof, "uninstall", f"DESTDIR={stage}", "PREFIX=/opt")
    assert files_in(stage) == {"opt/share/man/man1/other.1"} and not list(stage.rglob("devprof*"))


def test_each_verb_has_a_man_page_with_all_its_options(devprof, prefix):
    verbs = re.findall(r"^  ([a-z-]+)  ", devprof("--help").stdout, re.M)
    assert "record" in verbs
    for words in ([], *([verb] for verb in verbs)):
        page = prefix / "share/man/man1" / ("-".join(["devprof", *words]) + ".1")
        overstruck = devprof("-Tascii", "-Wwarning,stop", page, program="mandoc").stdout
        text = re.sub(".\b", "", overstruck)
        options = re.findall(r"--[a-z-]+", devprof(*words, "--help").stdout.replace("[no-]", ""))
        assert set(options) <= set(re.findall(r"--[a-z-]+", text))


COMPLETIONS = {
    "pull-s": "pull-symbols",
    "--ser": "--serial",
    "-s record rep": "-s record report",
    "--ssh root@board:22 col\tpro": "--ssh root@board:22 collect process",
    "--local record --off": "--local record --off-cpu",
    "report --no-chi": "report --no-children",
    "report --format fol": "report --format folded",
    "report --format=sv": "report --format=svg",
    "report -g no": "report -g none",
    "collect start --install bus": "collect start --install busybox",
    "report -i some": "report -i some file.data",
    "diff some": "diff some file.data",
    "cache --dry\tver": "cache --dry-run verify",
    "record -F some": "record -F some",
}
SHELLS = {
    "bash": (["--norc"], ". {}/share/bash-completion/completions/devprof"),
    "zsh": (["-f"], "fpath+=({}/share/zsh/site-functions); autoload compinit; compinit -uD"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(devprof, prefix, tmp_path, shell):
    (tmp_path / "some file.data").touch()
    flags, setup = SHELLS[shell]
    with Terminal(devprof, "-c", 'exec "$@" 2>&1', "sh", shell, *flags, program="sh",
                  rows=60) as terminal:
        terminal.press(setup.format(shlex.quote(str(prefix))) + '\nn=0; PS1="ready$n> "; '
                       'devprof() { echo "got$n <$*>"; n=$((n + 1)); PS1="ready$n> "; }\n')
        terminal.wait_for("ready0>")
        for number, (typed, completed) in enumerate(COMPLETIONS.items()):
            terminal.press(f"devprof {typed}\t\n")
            assert f"got{number} <{completed}>" in terminal.wait_for(f"ready{number + 1}>")


def test_the_usual_variables_reach_every_host_command(devprof, tmp_path):
    build = tmp_path / "build"
    plan = make(devprof, "--dry-run", f"BUILD={build}", f"{build}/devprof", "CPPFLAGS=-DOURS",
                "LDFLAGS=-Lours", env={"CC": "our-cc", "CFLAGS": "-Oours"}).stdout
    commands = [line.split() for line in plan.splitlines() if f" -o {build}/" in line]
    assert len(commands) > 100
    for words in commands:
        assert words[0] == "our-cc" and "-Oours" in words
        assert ("-DOURS" if "-c" in words else "-Lours") in words
    assert f"-Wa,-I{build}/generated" in plan
