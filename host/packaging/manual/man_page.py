"""A man page for devprof, or for one of its verbs."""
from pathlib import Path

from help_text import Command, Option, OptionGroup

# The sections of devprof(1) that no --help has.
OVERVIEW = Path(__file__).with_name("overview.man")
ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti"})


def escaped(text: str) -> str:
    return r"\&" * text.startswith(".") + text.translate(ESCAPES)


def page_name(command: Command) -> str:
    return f"devprof-{command.verb}" if command.verb else "devprof"


def option_lines(option: Option) -> list[str]:
    spellings = ", ".join(rf"\fB{escaped(spelling)}\fR" for spelling in option.spellings)
    value = rf"\fI{escaped(option.value)}\fR"
    if option.value:
        spellings += f"[={value}]" if option.is_value_optional else f" {value}"
    return [".TP", spellings, escaped(option.help)]


def group_lines(group: OptionGroup) -> list[str]:
    title, _, remark = group.heading.removesuffix(")").partition(" (")
    lines = [] if title == "Options" else [f".SS {title}"]
    if remark:
        lines.append(escaped(f"The {remark}."))
    return lines + [line for option in group.options for line in option_lines(option)]


def verb_lines(command: Command) -> list[str]:
    return [line for verb in command.verbs
            for line in (".TP", f".BR {escaped(page_name(verb))} (1)", escaped(verb.summary))]


def man_page(command: Command, version: str, date: str) -> str:
    name = page_name(command)
    lines = [f'.TH {name.upper()} 1 {date} "devprof {version}" "devprof manual"', ".nh", ".ad l",
             ".SH NAME", rf"{escaped(name)} \- {escaped(command.summary)}",
             ".SH SYNOPSIS", escaped(command.usage)]
    if command.verbs:
        lines += [".SH VERBS", *verb_lines(command)]
    lines += [".SH OPTIONS", *(line for group in command.groups for line in group_lines(group)),
              ".SH EXAMPLES", ".nf", *map(escaped, command.examples), ".fi"]
    lines += [".SH SEE ALSO", ".BR devprof (1)"] if command.verb else [OVERVIEW.read_text().strip()]
    return "\n".join(lines) + "\n"
