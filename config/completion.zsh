#compdef poolctl poold
# Completion for zsh. poolctl says what fits, and poold's --help is read, so it cannot fall out of date.
if [[ $service == poold ]]; then
  _gnu_generic
  return
fi

local -a typed=("${(@Q)words[1,CURRENT-1]}" "$PREFIX") choices
typed=("${(@)typed/#\~\//$HOME/}")
choices=(${(f)"$("$typed[1]" __complete "${(@)typed[2,-1]}" 2>/dev/null </dev/null)"})
choices=("${(@)${(@)choices%$'\t'}/$'\t'/:}")
_describe -V poolctl choices || _files
