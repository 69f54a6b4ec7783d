"""Usage: write_manual.py DEVPROF VERSION MAN1_FOLDER BASH_FILE ZSH_FILE

Writes the man pages and the completion files of that devprof."""
import os
import sys
import time
from pathlib import Path

from completion import bash_completion, zsh_completion
from help_text import read_command
from man_page import man_page, page_name


def main(program: str, version: str, man_folder: str, bash_file: str, zsh_file: str) -> None:
    devprof = read_command(program)
    built = int(os.environ.get("SOURCE_DATE_EPOCH") or os.path.getmtime(program))
    date = time.strftime("%Y-%m-%d", time.gmtime(built))
    for command in (devprof, *devprof.verbs):
        Path(man_folder, f"{page_name(command)}.1").write_text(man_page(command, version, date))
    Path(bash_file).write_text(bash_completion(devprof))
    Path(zsh_file).write_text(zsh_completion(devprof))


main(*sys.argv[1:])
