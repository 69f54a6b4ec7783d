"""Reads back what `devprof --help` and each verb's --help print from their option tables."""
import re
import subprocess
from dataclasses import dataclass

OPTION = re.compile(r"^  (?:-(?P<letter>\w), |    )--(?P<toggle>\[no-\])?(?P<name>[\w-]+)"
                    r"(?:\[=(?P<optional>\S+)\]| (?P<value>\S+))?\s+(?P<help>.+)\n?", re.M)
# As in "text, json or csv", at the start of a help line or after its colon or "by".
CHOICES = re.compile(r"(?:^|: |by )((?:\w+, )+\w+ or \w+)")
NOTES = re.compile(r" \(.*?\)|\[.*?\]")


@dataclass(frozen=True)
class Option:
    name: str
    help: str
    letter: str = ""
    value: str = ""
    is_toggle: bool = False
    is_value_optional: bool = False

    @property
    def spellings(self) -> list[str]:
        return [*([f"-{self.letter}"] if self.letter else []), f"--{self.name}",
                *([f"--no-{self.name}"] if self.is_toggle else [])]

    @property
    def choices(self) -> list[str]:
        listed = CHOICES.search(NOTES.sub("", self.help))
        return re.split(", | or ", listed[1]) if self.value and listed else []


@dataclass(frozen=True)
class OptionGroup:
    heading: str
    options: list[Option]


@dataclass(frozen=True)
class Command:
    """devprof itself, with an empty `verb`, or one of its verbs."""
    verb: str
    usage: str
    summary: str
    groups: list[OptionGroup]
    examples: list[str]
    verbs: list["Command"]

    @property
    def options(self) -> list[Option]:
        return [option for group in self.groups for option in group.options]

    @property
    def actions(self) -> list[str]:
        """The words of a synopsis like `cache path|list [options]`."""
        listed = re.search(rf" {self.verb} ([a-z][^\[]*\|[^\[]*)", self.usage)
        return [action.split()[0] for action in listed[1].split("|")] if listed else []


def parse_options(lines: str) -> list[Option]:
    if rest := OPTION.sub("", lines):
        raise ValueError(f"this part of the help is no option: {rest!r}")
    return [Option(found["name"], found["help"], found["letter"] or "",
                   found["value"] or found["optional"] or "", bool(found["toggle"]),
                   bool(found["optional"])) for found in OPTION.finditer(lines)]


def read_command(devprof: str, verb: str = "") -> Command:
    text = subprocess.check_output([devprof, *verb.split(), "--help"], text=True)
    usage, summary, *paragraphs = text.strip().split("\n\n")
    sections = dict(paragraph.split(":\n", 1) for paragraph in paragraphs)
    examples = [line.strip() for line in sections.pop("Examples").splitlines()]
    verbs = [read_command(devprof, line.split()[0])
             for line in sections.pop("Verbs", "").splitlines()]
    groups = [OptionGroup(heading, parse_options(lines)) for heading, lines in sections.items()]
    unlisted = [Option("help", "show the options and examples", "h"),
                *([] if verb else [Option("version", "show the version")])]
    return Command(verb, usage.removeprefix("Usage: ").strip(), summary.removesuffix("."),
                   [*groups, OptionGroup("Help", unlisted)], examples, verbs)
