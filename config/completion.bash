# Completion for poolctl and poold. It reads their --help, so it cannot fall out of date.
_poold_complete() {
  local current=${COMP_WORDS[COMP_CWORD]} command=("${COMP_WORDS[0]}") word help verbs options=
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}" ""; do
    [[ $word != -- ]] || return 0
    help=$("${command[@]}" --help 2>/dev/null)
    options+=" $(grep -oP '^  (-\w,)?\K--[a-z-]+' <<<"$help")"
    verbs=$(sed -n '/^Verbs:/,/^$/s/^  \([a-z-]\+\) .*/\1/p' <<<"$help")
    if [[ -n $word ]] && grep -qxF -- "$word" <<<"$verbs"; then command+=("$word"); fi
  done
  if [[ $current == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$options" -- "$current" | sort -u)
  elif [[ " ${COMP_WORDS[*]:1:COMP_CWORD-1}" =~ \ (--context|context\ use|context\ remove)$ ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$("${command[0]}" context list 2>/dev/null |
      tail -n +2 | grep -oP '^[\w.-]+')" -- "$current")
  else
    mapfile -t COMPREPLY < <(compgen -W "$verbs" -- "$current")
  fi
}
complete -o default -F _poold_complete poolctl poold
