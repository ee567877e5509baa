# Completion for Bash, and for Zsh after bashcompinit. Flags and their values come from --help,
# which is printed from the table that parses them.

_gradfuse() {
  local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} line=${COMP_LINE:0:COMP_POINT}
  local word=${line##* } choices
  if [ "$COMP_CWORD" -eq 1 ]; then
    choices="$("$program" --help | sed -n 's/^  \([a-z]*\) .*/\1/p') --help --version"
  elif [[ $word == --*=* ]]; then
    choices=$("$program" "$command" --help 2>/dev/null |
      awk -v flag="${word%%=*}=" '$1 ~ /^-/ { inside = index($1, flag) == 1 }
                                  inside && $1 ~ /^=/ { print substr($1, 2) }')
    word=${word#*=}
  elif [[ $word == -* ]]; then
    choices=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  \(--[a-z0-9-]*=\?\).*/\1/p')
  fi
  # shellcheck disable=SC2207
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
  [[ ${COMPREPLY[0]} != *= ]] || compopt -o nospace 2>/dev/null
  return 0
}

complete -o default -F _gradfuse gradfuse
