# Completion for poolctl and poold in bash. poolctl says what fits, and poold's --help is read, so it
# cannot fall out of date.
_poold_complete() {
  local words=() word joins='' choice
  # Bash splits words at : and =, as in --addr=unix:/run/poold.sock.
  for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    if [[ -n $joins || $word == [:=] ]]; then words[-1]+=$word; else words+=("${word/#\~\//$HOME/}"); fi
    joins=
    [[ $word != [:=] ]] || joins=yes
  done
  COMPREPLY=()
  if [[ ${words[0]} == *poold ]]; then
    [[ ${words[-1]} != -* ]] || mapfile -t COMPREPLY < <(compgen -W \
      "$("${words[0]}" --help 2>/dev/null | grep -oP '^ +(-\w, ?)?\K--[a-z-]+')" -- "${words[-1]}")
    return 0
  fi
  while IFS=$'\t' read -r choice _; do
    COMPREPLY+=("${choice##*=}")
  done < <("${words[0]}" __complete "${words[@]:1}" 2>/dev/null </dev/null)
}
complete -o default -F _poold_complete poolctl poold
