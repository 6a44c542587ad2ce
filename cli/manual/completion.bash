# Bash completion for cuprum. Commands, options and choices come from its --help. It needs no other package.

# PROGRAM
_cuprum_commands() { "$1" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z_]*\)  .*/\1/p'; }

# PROGRAM COMMAND. Sets the caller's `usage`, and its `values`: each option, with what stands for its value.
_cuprum_read_help() {
  local line row='^ +(-[[:alpha:]])?(, )?(--[^ ]+)?( ([^ ]+))?(  |$)' name
  usage='' values=()
  while IFS= read -r line; do
    usage=${usage:-$line}
    [[ $line =~ $row ]] || continue
    for name in "${BASH_REMATCH[1]}" "${BASH_REMATCH[3]}"; do
      [[ -z $name ]] || values[$name]=${BASH_REMATCH[5]}
    done
  done < <("$1" "$2" --help 2>/dev/null)
}

# Sets the caller's `arguments`, up to the cursor. Bash splits them at = and : too, which this undoes.
_cuprum_read_line() {
  local word rest=" $COMP_LINE"
  for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    [[ $rest != [[:space:]]* ]] || arguments+=('')
    arguments[-1]+=$word
    rest=${rest#*"$word"}
  done
}

_cuprum() {
  local program=${1/#\~\//$HOME/} typed=$2 command='' usage='' wanted='' word words='' listed='' at
  local -A values=()
  local -a arguments=()
  COMPREPLY=()
  _cuprum_read_line
  local whole=${arguments[-1]}

  for ((at = 1; at < ${#arguments[@]} - 1; at++)); do
    word=${arguments[at]}
    if [[ -n $wanted ]]; then
      wanted=''
    elif [[ $word == -* ]]; then
      [[ ${values[$word]-} == \[* ]] || wanted=${values[$word]-}
    elif [[ -z $command || $command == sweep ]]; then # after a sweep's test come that test's flags
      command=$word
      _cuprum_read_help "$program" "$command"
    fi
  done
  [[ -n $wanted || $whole != --*=* ]] || wanted=${values[${whole%%=*}]:-NOTHING}

  if [[ -z $command ]]; then
    words="$(_cuprum_commands "$program") --help --version"
  elif [[ -z $wanted && $whole == -* ]]; then
    words=${!values[*]}
  elif [[ -z $wanted && $command == sweep ]]; then
    words=$(_cuprum_commands "$program" | grep -E '_(bw|lat)$')
  else
    # With no option before it, the word is the first argument that the usage line names.
    [[ -z $wanted && $usage =~ FILE|TEST|SERVER ]] && wanted=${BASH_REMATCH[0]}
    case $wanted in
    FILE) compopt -o default ;;
    FOLDER) compopt -o dirnames ;;
    SERVER) words=$(compgen -A hostname) ;;
    TEST) words=$("$program" "$command" --list 2>/dev/null | sed 's/.* //') ;;
    *\|*) words=${wanted//|/ } ;;
    esac
  fi
  # Several values may have commas between.
  [[ $typed != *,* ]] || listed=${typed%,*},
  mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$words" -- "${typed##*,}")
}

complete -F _cuprum cuprum
