"""./dev bench [GROUP]...: measures poold beside its peers, and prints a Markdown table."""

import argparse

from . import calls, commands, pool, scale

GROUPS = {"pool": pool.run, "calls": calls.run, "commands": commands.run, "scale": scale.run, "flood": scale.flood}

parser = argparse.ArgumentParser(prog="./dev bench")
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"{', '.join(GROUPS)} (default: all)")
groups = parser.parse_args().groups or GROUPS
if unknown := set(groups) - set(GROUPS):
    parser.error(f"there is no group {unknown.pop()}")
print("| Work | poold | Beside | Its figure | Ratio | Target |\n| --- | --- | --- | --- | --- | --- |")
for group in groups:
    GROUPS[group]()
