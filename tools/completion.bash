# Completes fairtrain-train's option keys, and their values where those are a fixed set. Anything
# else is left to the shell's file names.

# The lines of `--help all` that describe options, as `KEY TAKES`. Asked for once in a shell, since
# the program takes a second to load.
_fairtrain_options=

_fairtrain_train() {
  # COMP_WORDS parts a word at "=", so the word is taken from the line.
  local line=${COMP_LINE:0:COMP_POINT}
  local word=${line##*[[:space:]]} previous=${line%[[:space:]]*}
  COMPREPLY=()
  [[ $word == -* || ${previous##*[[:space:]]} =~ ^(--config-(dir|path|name)|-c[dpn])$ ]] && return

  : "${_fairtrain_options:=$("${1/#\~/$HOME}" --help all 2>/dev/null |
    sed -nE 's/^\| `([^`]+)` \| ([^|]+) \|.*/\1 \2/p')}"
  local key=${word##*+} choices
  if [[ $word == *=* ]]; then
    choices=$(awk -v key="${key%%=*}" '$1 == key && sub(/^[^ ]+ one of /, "")' <<<"$_fairtrain_options")
    mapfile -t COMPREPLY < <(compgen -W "${choices//,/}" -- "${word#*=}")
  else
    choices=$(cut -d ' ' -f 1 <<<"$_fairtrain_options" | sort -u)
    mapfile -t COMPREPLY < <(compgen -W "$choices" -P "${word%"$key"}" -S = -- "$key")
    compopt -o nospace 2>/dev/null || true
  fi
}

complete -o default -F _fairtrain_train fairtrain-train
