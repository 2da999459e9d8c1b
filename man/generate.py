"""Writes the man pages and the completion scripts from the command definitions: `make man`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from typer.completion import get_completion_script
from typer.main import get_command

from popstruct_cli import __version__
from popstruct_cli.cli.app import COMMANDS, build_app
from popstruct_cli.cli.options import GENERAL, LARGE
from popstruct_cli.cli.source import INPUT, SELECTION

SHARED_PANELS = INPUT, SELECTION, LARGE, GENERAL
COMPLETION_FILES = {"bash": "popstruct", "zsh": "_popstruct", "fish": "popstruct.fish"}


def roff(text: str) -> str:
    escaped = " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-")
    return "\\&" * escaped.startswith((".", "'")) + "".join(c if c.isascii() else f"\\[u{ord(c):04X}]" for c in escaped)


def heading(name: str, description: str, synopsis: str) -> Iterator[str]:
    summary, *details = inspect.cleandoc(description).split("\n\n")
    yield f'.TH {name.upper()} 1 "" "popstruct {__version__}"'
    yield from (".SH NAME", f"{roff(name)} \\- {roff(summary)}", ".SH SYNOPSIS", roff(synopsis))
    for index, paragraph in enumerate(details):
        yield from (".PP" if index else ".SH DESCRIPTION", roff(paragraph))


def choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def options(command: Any, panel: str | None) -> Iterator[str]:
    yield f".SH {roff((panel or 'Options').upper())}"
    annotations = command.callback.__annotations__
    for each in command.params:
        if each.rich_help_panel == panel:
            is_flag, names = getattr(each, "is_flag", False), ", ".join(each.opts)
            value = "" if is_flag else each.metavar or "|".join(choices(annotations[each.name]))
            default = "" if is_flag or each.default is None else f" Default: {each.default}."
            label = rf"\fB{roff(names)}\fR " if names.startswith("-") else ""
            yield from (".TP", f"{label}{roff(value)}".rstrip(), roff(f"{each.help}{default}"))


def command_page(name: str, command: Any) -> Iterator[str]:
    arguments = [each.metavar for each in command.params if each.param_type_name == "argument"]
    synopsis = " ".join(["popstruct", name, "[OPTIONS]", *arguments])
    yield from heading(f"popstruct-{name.replace(' ', '-')}", command.help, synopsis)
    panels = dict.fromkeys(each.rich_help_panel for each in command.params)
    for panel in panels:
        if panel not in SHARED_PANELS:
            yield from options(command, panel)
    shared = "; ".join(panel.partition(" (")[0] for panel in SHARED_PANELS if panel in panels)
    yield from (".SH SEE ALSO", rf"\fBpopstruct\fR(1), for these groups of options: {shared}.")


def main_page(program: Any, commands: dict[str, Any]) -> Iterator[str]:
    yield from heading("popstruct", program.help, "popstruct COMMAND [OPTIONS]")
    yield ".SH COMMANDS"
    for name, command in commands.items():
        summary = inspect.cleandoc(command.help).partition("\n\n")[0]
        yield from (".TP", rf"\fB{roff('popstruct-' + name.replace(' ', '-'))}\fR(1)", roff(summary))
    for panel in SHARED_PANELS:
        yield from options(commands["run"], panel)
    yield ".SH EXIT STATUS"
    yield "0 on success, 1 on bad input or failure, 2 on wrong usage, 128 + N after signal N."


def generated_files() -> dict[Path, str]:
    program: Any = get_command(build_app())
    commands = {}
    for name in COMMANDS:
        group, _, leaf = name.rpartition(" ")
        commands[name] = (program.commands[group] if group else program).commands[leaf]
    pages = {f"popstruct-{name.replace(' ', '-')}": command_page(name, command) for name, command in commands.items()}
    pages["popstruct"] = main_page(program, commands)
    folder = Path(__file__).parent
    files = {folder / "man1" / f"{name}.1": "\n".join(lines) + "\n" for name, lines in pages.items()}
    for shell, name in COMPLETION_FILES.items():
        script = get_completion_script(prog_name="popstruct", complete_var="_POPSTRUCT_COMPLETE", shell=shell)
        files[folder / "completion" / name] = script + "\n"
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
