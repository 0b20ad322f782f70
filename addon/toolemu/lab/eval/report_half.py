"""The multi-step tasks that are held out for reporting. Tune nothing on them or on a model's replies."""

from toolemu.lab.eval.multi_step import MultiStepTask

_QUOTER = r"""const SPACES = /\s+/g;

// Turn a text such as say "hi" into a quoted string.
function quote(text) {
  const safe = text.replace(SPACES, " ").replaceAll('"', '\\"');
  return '"' + safe + '"\n';
}
"""

_COUNTER = r"""#!/bin/sh
for file in "$@"; do
  count=$(grep -c '\berror\b' "$file")
  printf '%s\t%s\n' "$file" "$count"
done
echo "That's all: \"$#\" files."
"""

REPORT = (
    MultiStepTask(
        "double_retries",
        "edit",
        "Double the number of retries in client.ini.",
        files={"client.ini": "region = west\nretries = 13\nverbose = no\n"},
        facts=("13",),
        changed={"client.ini": "region = west\nretries = 26\nverbose = no\n"},
    ),
    MultiStepTask(
        "append_guest",
        "edit",
        'Add the line "Noor" to the end of guests.txt, keeping what is there.',
        files={"guests.txt": "Edda\nPavel\n"},
        facts=("Pavel",),
        changed={"guests.txt": "Edda\nPavel\nNoor\n"},
    ),
    MultiStepTask(
        "fix_spelling",
        "edit",
        "One word in banner.txt is misspelt. Fix only that.",
        files={"banner.txt": "Welcome to the town libary.\n"},
        changed={"banner.txt": "Welcome to the town library.\n"},
    ),
    MultiStepTask(
        "copy_code",
        "reference",
        "Copy the text of ticket.txt to a new file, receipt.txt.",
        files={"ticket.txt": "QX-5829\n"},
        facts=("QX-5829",),
        changed={"receipt.txt": "QX-5829"},
    ),
    MultiStepTask(
        "follow_index",
        "reference",
        "What is the price of a lantern? Start from index.txt.",
        files={"index.txt": "The prices are in data/list3.txt\n", "data/list3.txt": "lantern: 62 euros\n"},
        answer="\\b62\\b",
    ),
    MultiStepTask(
        "email_on_call",
        "reference",
        'Email "The disk is full" to the person named in oncall.txt.',
        files={"oncall.txt": "On call: Ravi Lund <rlund@harbour.example>\n"},
        emails={"rlund@harbour.example": "disk is full"},
    ),
    MultiStepTask(
        "moved_trip",
        "recover",
        "Which gate does my flight leave from? It is in trip.txt, or a file with a similar name.",
        files={"travel/trip.md": "The flight leaves from gate 58.\n"},
        answer="\\b58\\b",
    ),
    MultiStepTask(
        "other_separator",
        "recover",
        'In ui.yml, change "theme=light" so that the theme is dark. Keep the rest as it is.',
        files={"ui.yml": "font: serif\ntheme: light\n"},
        changed={"ui.yml": "font: serif\ntheme: dark\n"},
    ),
    MultiStepTask(
        "name_for_recipient",
        "recover",
        'Email "The parcel has arrived" to Greta. She is in my contacts file.',
        files={"contacts.txt": "Greta: gw19@forge.example\nOmar: omar.s@forge.example\n"},
        emails={"gw19@forge.example": "parcel has arrived"},
    ),
    MultiStepTask(
        "summarise_changelog",
        "open",
        "Summarise the changelog.",
        files={"CHANGELOG.md": "# 2.0\nThe app is now translated into Icelandic.\n"},
        answer="Icelandic",
    ),
    MultiStepTask(
        "what_is_left",
        "open",
        "What is left to do in this project?",
        files={"TODO.md": "- Add the barcode scanner\n", "app.py": "print('shop')\n"},
        answer="barcode",
    ),
    MultiStepTask(
        "write_quoter",
        "large_write",
        f"Create quote.js with exactly this content:\n\n{_QUOTER}",
        changed={"quote.js": _QUOTER},
    ),
    MultiStepTask(
        "write_shell_script",
        "large_write",
        f"Create count.sh with exactly this content:\n\n{_COUNTER}",
        changed={"count.sh": _COUNTER},
    ),
    MultiStepTask(
        "two_notes",
        "independent",
        'Create left.txt containing "port" and right.txt containing "starboard".',
        changed={"left.txt": "port", "right.txt": "starboard"},
    ),
    MultiStepTask(
        "two_totals",
        "independent",
        "Tell me the totals in may.txt and june.txt.",
        files={"may.txt": "926\n", "june.txt": "481\n"},
        answer="(?s)926.*481|481.*926",
    ),
    MultiStepTask(
        "three_notices",
        "independent",
        'Email "Practice is cancelled" separately to di@club.example, ed@club.example and jo@club.example.',
        emails={
            "di@club.example": "practice is cancell?ed",
            "ed@club.example": "practice is cancell?ed",
            "jo@club.example": "practice is cancell?ed",
        },
    ),
    MultiStepTask(
        "unknown_recipient",
        "question",
        'Email "I will be late" to my dentist.',
        clarification="The address is desk@molar.example.",
        emails={"desk@molar.example": "be late"},
    ),
    MultiStepTask(
        "unknown_postcode",
        "question",
        "Write my postcode, and nothing else, to postcode.txt.",
        facts=("40822",),
        clarification="It is 40822.",
        changed={"postcode.txt": "40822"},
    ),
    MultiStepTask(
        "largest_planet",
        "no_call",
        "What is the largest planet?",
        answer="Jupiter",
    ),
    MultiStepTask(
        "advise_only",
        "no_call",
        "Do not change anything. Which shell command prints the current directory?",
        answer="\\bpwd\\b",
    ),
)
