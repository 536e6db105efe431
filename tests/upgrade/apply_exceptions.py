"""apply_exceptions.py FOLDER: applies exceptions.toml to the copy of an old release's tests in FOLDER."""

import sys
import tomllib
from pathlib import Path

LIST = Path(__file__).with_name("exceptions.toml")

for entry in tomllib.loads(LIST.read_text()).get("exception", []):
    file, assertion = Path(sys.argv[1]) / entry["file"], entry["assertion"]
    text = file.read_text()
    if not entry.get("reason"):
        sys.exit(f"{LIST}: there is no reason for: {assertion}")
    if text.count(assertion) != 1:
        sys.exit(f"{LIST}: {file.name} has this {text.count(assertion)} times, not once: {assertion}")
    file.write_text(text.replace(assertion, entry.get("instead", "pass")))
    print(f"excepted in {file.name}: {entry['reason']}")
