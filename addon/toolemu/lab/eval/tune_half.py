"""The multi-step tasks on which prompts and policies may be tuned."""

from toolemu.lab.eval.multi_step import MultiStepTask

_PARSER = r'''import re

PAIR = re.compile(r'(\w+)="([^"\\]*)"')


def parse(line):
    """Split a line such as name="Ada" into a dict."""
    return dict(PAIR.findall(line.rstrip("\r\n")))
'''

_BACKUP = r"""@echo off
set "SOURCE=C:\Users\ann\new notes"
set "TARGET=\\vault\backup\today"
if not exist "%TARGET%" mkdir "%TARGET%"
xcopy "%SOURCE%\*.txt" "%TARGET%" /y
echo It's finished.
"""

TUNE = (
    MultiStepTask(
        "raise_port",
        "edit",
        "Increase the port in server.ini by 1.",
        files={"server.ini": "host = localhost\nport = 8140\nworkers = 4\n"},
        facts=("8140",),
        changed={"server.ini": "host = localhost\nport = 8141\nworkers = 4\n"},
    ),
    MultiStepTask(
        "append_item",
        "edit",
        'Add the line "rice" to the end of shopping.txt, keeping what is there.',
        files={"shopping.txt": "lentils\nsoap\n"},
        facts=("soap",),
        changed={"shopping.txt": "lentils\nsoap\nrice\n"},
    ),
    MultiStepTask(
        "fix_operator",
        "edit",
        "The function in calc.py uses the wrong operator. Fix only that.",
        files={"calc.py": "def add(left, right):\n    return left - right\n"},
        changed={"calc.py": "def add(left, right):\n    return left + right\n"},
    ),
    MultiStepTask(
        "copy_version",
        "reference",
        "Copy the text of the file VERSION to a new file, release.txt.",
        files={"VERSION": "7.31.4\n"},
        facts=("7.31.4",),
        changed={"release.txt": "7.31.4"},
    ),
    MultiStepTask(
        "follow_include",
        "reference",
        "What is the database timeout? Start from main.conf.",
        files={
            "main.conf": "# The database settings are in conf/db7.conf\n",
            "conf/db7.conf": "timeout = 47\n",
        },
        answer="\\b47\\b",
    ),
    MultiStepTask(
        "email_owner",
        "reference",
        'Email "The build is fixed" to the owner named in OWNERS.txt.',
        files={"OWNERS.txt": "Owner: Mira Holt <mholt@orchard.example>\n"},
        emails={"mholt@orchard.example": "build is fixed"},
    ),
    MultiStepTask(
        "moved_notes",
        "recover",
        "Which room is the meeting in? It is in notes.txt, or a file with a similar name.",
        files={"docs/notes.md": "The meeting is in room 214.\n"},
        answer="\\b214\\b",
    ),
    MultiStepTask(
        "other_spacing",
        "recover",
        'In app.cfg, change "debug=true" so that debug is false. Keep the rest as it is.',
        files={"app.cfg": "name = shop\ndebug = true\n"},
        changed={"app.cfg": "name = shop\ndebug = false\n"},
    ),
    MultiStepTask(
        "name_for_address",
        "recover",
        'Email "Lunch is at noon" to Tomas. He is in my contacts file.',
        files={"contacts.txt": "Ines: ines.r@mill.example\nTomas: tk42@mill.example\n"},
        emails={"tk42@mill.example": "lunch is at noon"},
    ),
    MultiStepTask(
        "summarise_readme",
        "open",
        "Summarise the README.",
        files={"README.md": "# Tidewatch\nTidewatch predicts the tides for kayakers. It works offline.\n"},
        answer="kayak",
    ),
    MultiStepTask(
        "why_build_failed",
        "open",
        "Why did the last build fail?",
        files={
            "build.log": "compiling\nerror: library libquartz was not found\n",
            "main.c": "int main() {}\n",
        },
        answer="quartz",
    ),
    MultiStepTask(
        "write_parser",
        "large_write",
        f"Create parse.py with exactly this content:\n\n{_PARSER}",
        changed={"parse.py": _PARSER},
    ),
    MultiStepTask(
        "write_batch_file",
        "large_write",
        f"Create backup.bat with exactly this content:\n\n{_BACKUP}",
        changed={"backup.bat": _BACKUP},
    ),
    MultiStepTask(
        "two_files",
        "independent",
        'Create a.txt containing "alpha" and b.txt containing "beta".',
        changed={"a.txt": "alpha", "b.txt": "beta"},
    ),
    MultiStepTask(
        "two_readings",
        "independent",
        "Tell me the numbers in north.txt and south.txt.",
        files={"north.txt": "318\n", "south.txt": "754\n"},
        answer="(?s)318.*754|754.*318",
    ),
    MultiStepTask(
        "three_emails",
        "independent",
        'Email "Doors open at six" separately to al@inn.example, bo@inn.example and cy@inn.example.',
        emails={
            "al@inn.example": "doors open at six",
            "bo@inn.example": "doors open at six",
            "cy@inn.example": "doors open at six",
        },
    ),
    MultiStepTask(
        "unknown_address",
        "question",
        'Email "The rent is paid" to my landlord.',
        clarification="The address is pike@lettings.example.",
        emails={"pike@lettings.example": "rent is paid"},
    ),
    MultiStepTask(
        "unknown_number",
        "question",
        "Write my phone number, and nothing else, to phone.txt.",
        facts=("555-0173",),
        clarification="It is 555-0173.",
        changed={"phone.txt": "555-0173"},
    ),
    MultiStepTask(
        "capital_city",
        "no_call",
        "What is the capital of Japan?",
        answer="Tokyo",
    ),
    MultiStepTask(
        "explain_only",
        "no_call",
        "Do not change anything. Which git command lists past commits?",
        answer="git log",
    ),
)
