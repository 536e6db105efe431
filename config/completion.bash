# Completion for poolctl and poold. It reads their --help, so it cannot fall out of date.
_poold_complete() {
  local current=${COMP_WORDS[COMP_CWORD]} command=("${COMP_WORDS[0]}") word help verbs
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}" ""; do
    [[ $word != -- ]] || return 0
    help=$("${command[@]}" --help 2>/dev/null)
    verbs=$(sed -n '/^Verbs:/,/^$/s/^  \([a-z-]\+\) .*/\1/p' <<<"$help")
    if [[ -n $word ]] && grep -qxF -- "$word" <<<"$verbs"; then command+=("$word"); fi
  done
  if [[ $current == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$(grep -oP '^  (-\w,)?\K--[a-z-]+' <<<"$help")" -- "$current")
  else
    mapfile -t COMPREPLY < <(compgen -W "$verbs" -- "$current")
  fi
}
complete -o default -F _poold_complete poolctl poold
