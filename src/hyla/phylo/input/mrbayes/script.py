"""A user's files as one run of blocks: `execute` is followed, and `quit` ends it."""

import re
from dataclasses import replace

from hyla.formats.alignment import is_nexus
from hyla.formats.nexus import Block, Command, parse_blocks, unquoted
from hyla.phylo.input.files import Files
from hyla.phylo.input.mrbayes.vocabulary import COMMANDS, expand
from hyla.phylo.input.notes import Notes
from hyla.phylo.input.values import matches

_DATA_BLOCKS = ("taxa", "data", "characters")
_MOST_EXECUTED, _MOST_NESTING = 1000, 50  # Real analyses stay far below these, which stop a runaway file.
_BATCH = re.compile(r"\A(?!\s*[>\d])(?s:.*?)^[ \t]*exe(c|cute)?[ \t]+\S", re.IGNORECASE | re.MULTILINE)
_ANSWER = re.compile(r"^[ \t]*(y|n|yes|no)[ \t]*$", re.IGNORECASE | re.MULTILINE)


def has_commands(text: str) -> bool:
    return is_nexus(text) or bool(_BATCH.match(text))


def _blocks(text: str, file: str) -> list[Block]:
    if not is_nexus(text):
        # A batch file is what one would type: a command on each line, and answers to MrBayes's questions.
        text = _ANSWER.sub("", text)
        text = "begin mrbayes;" + (text if ";" in text else text.replace("\n", ";\n")) + ";"
    return parse_blocks(text, file, lambda name: len(name) > 2 and len(matches(name, COMMANDS)) == 1)


class Script:
    """The commands of MrBayes blocks have their full names. An `execute` stays only if it starts afresh."""

    def __init__(self, notes: Notes, files: Files) -> None:
        self.notes, self.files = notes, files
        self.blocks: list[Block] = []
        self.data_file: str | None = None
        self.has_block = False
        self._has_quit = False

    @property
    def declares_type(self) -> bool:
        commands = (each for block in self.blocks if block.name in _DATA_BLOCKS for each in block.commands)
        return any(each.name == "format" and "data" in each.text.lower() for each in commands)

    def run(self, file: str, callers: tuple[str, ...] = (), call: Command | None = None) -> None:
        blocks = _blocks(self.files.read(file), file)
        data = [command for block in blocks if block.name in _DATA_BLOCKS for command in block.commands]
        if any(command.name == "matrix" for command in data):
            if call and self.data_file:
                if not self.files.are_same(file, self.data_file):
                    cause = f"'{file}' has a second matrix, but Hyla reads one alignment at a time."
                    raise call.error(cause, "Give each alignment, with its commands, to a run of its own.")
                self.blocks.append(Block("mrbayes", call.line, [call], call.file))
                blocks = [block for block in blocks if block.name not in _DATA_BLOCKS]
            self.data_file = file
        for block in blocks:
            if self._has_quit:
                break
            if block.name == "mrbayes":
                self._run_commands(block, (*callers, file))
            else:
                self.blocks.append(block)

    def _run_commands(self, block: Block, callers: tuple[str, ...]) -> None:
        for command in block.commands:
            self.has_block = True
            command = replace(command, name=expand(command.name, COMMANDS, "command", command, command.line))
            if command.name == "execute":
                self.run(self._find(command, callers), callers, command)
            elif command.name == "quit":
                self._has_quit = True
            else:
                self.blocks.append(replace(block, commands=[command]))
            if self._has_quit:
                return

    def _find(self, command: Command, callers: tuple[str, ...]) -> str:
        if len(callers) > _MOST_NESTING:
            cause = f"The files execute one another more than {_MOST_NESTING} deep."
            raise command.error(cause, "Let the first file execute each of the others in turn.")
        if len(self.files.executed) == _MOST_EXECUTED:
            cause = f"Files are executed more than {_MOST_EXECUTED:,} times."
            raise command.error(cause, "Divide the analyses among several runs.")
        named, found = self.files.find(command, callers)
        written = unquoted(command.text.strip())
        if any(self.files.are_same(found, caller) for caller in callers):
            remedy = "Remove this 'execute': the file is already being read."
            raise command.error(f"'{written}' would be executed within itself, without end.", remedy)
        if found != named:
            self.notes.say(f"There is no '{named}', so '{found}' is read.", command.file, command.line)
        if not has_commands(self.files.read(found)):
            remedy = "Save it as NEXUS, which starts with '#NEXUS'."
            raise command.error(f"'{written}' is not NEXUS, so it cannot be executed.", remedy)
        return found
