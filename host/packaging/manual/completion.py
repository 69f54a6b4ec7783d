"""Completion for bash and zsh: a template each, filled with one `case` branch for each verb."""
import re
from pathlib import Path
from shlex import quote

from help_text import Command, Option

TEMPLATES = Path(__file__).parent
# By the name of an option's value. The rest take free text.
VALUE_KINDS = {"FILE": "file", "PATH": "file", "DIR": "directory", "CMD": "command",
               "COMMAND": "command", "[USER@]HOST[:PORT]": "hostname"}
ZSH_ACTIONS = {"file": "_files", "directory": "_files -/", "command": "_command_names -e",
               "hostname": "_hosts"}


def fill(template: str, marker: str, branches: list[str]) -> str:
    return (TEMPLATES / template).read_text().replace(marker, "\n    ".join(branches))


def bash_branch(command: Command) -> str:
    spellings = [spelling for option in command.options for spelling in option.spellings]
    words = [verb.verb for verb in command.verbs] + command.actions
    values = []
    for option in command.options:
        if option.choices:
            how = "-W " + " ".join(option.choices)
        elif option.value and not option.is_value_optional:
            how = f"-A {VALUE_KINDS[option.value]}" if option.value in VALUE_KINDS else "-W "
        else:
            continue
        values += [f"[{spelling}]={quote(how)}" for spelling in option.spellings]
    return (f"{quote(command.verb)}) options={quote(' '.join(spellings))} "
            f"operands={quote(' '.join(words))} values=({' '.join(values)}) ;;")


def bash_completion(devprof: Command) -> str:
    return fill("completion.bash", "# @VERBS@", [*map(bash_branch, [devprof, *devprof.verbs])])


def zsh_escaped(text: str) -> str:
    return re.sub(r"[][:\\]", r"\\\g<0>", text)


def zsh_option(option: Option, spelling: str) -> str:
    described = f"[{zsh_escaped(option.help)}]"
    if not option.value:
        return f"*{spelling}{described}"
    action = (f"({' '.join(option.choices)})" if option.choices
              else ZSH_ACTIONS.get(VALUE_KINDS.get(option.value, ""), " "))
    joint = "=" if spelling.startswith("--") else "+"
    colons = "::" if option.is_value_optional else ":"
    return f"*{spelling}{joint}{described}{colons}{zsh_escaped(option.value)}:{action}"


def zsh_operands(command: Command) -> list[str]:
    if command.verbs:
        verbs = " ".join(rf'{verb.verb}\:"{verb.summary}"' for verb in command.verbs)
        return [f"1:verb:(({verbs}))", "*::arguments:->verb"]
    return [f"1:action:({' '.join(command.actions)})"] if command.actions else ["*:file:_files"]


def zsh_branch(command: Command) -> str:
    specs = [zsh_option(option, spelling)
             for option in command.options for spelling in option.spellings]
    lines = "".join(f"\n        {quote(spec)}" for spec in specs + zsh_operands(command))
    return f"{quote(command.verb)}) specs=({lines}\n    ) ;;"


def zsh_completion(devprof: Command) -> str:
    return fill("completion.zsh", "# @VERBS@", [*map(zsh_branch, [devprof, *devprof.verbs])])
