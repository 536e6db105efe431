#!/usr/bin/env bash
# man-page.sh PROGRAM SUMMARY OUTPUT: a man page from a program's --help, and that of its verbs.
set -euo pipefail
program=$1

describe_verbs() {
  local verb
  for verb in $("$program" "$@" --help | sed -n '/^Verbs:/,/^$/s/^  \([a-z-]\+\) .*/\1/p
      /^More verbs/,/^$/{s/,//g; s/^  .*: //p}'); do
    printf '.SS %s\n.nf\n' "${*:+$* }$verb"
    "$program" "$@" "$verb" --help | sed 's/\\/\\e/g; s/-/\\-/g; s/^/\\\&/'
    echo .fi
    describe_verbs "$@" "$verb"
  done
}

help2man --no-info --name "$2" --output "$3" --include <(
  verbs=$(describe_verbs)
  [[ -z $verbs ]] || printf '[VERBS]\n%s\n' "$verbs"
  printf '[SEE ALSO]\npoold(1), poolctl(1), and the manual in share/doc/poold.\n'
) "$program"
