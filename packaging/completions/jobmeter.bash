# Completes jobmeter in bash, with the package bash-completion. The program knows the answers.
_jobmeter() {
  local cur prev words cword
  _init_completion -n =: || return
  local -a answer
  mapfile -t answer < <("${words[0]/#\~/$HOME}" --complete "${words[@]:1:cword}" 2>/dev/null)
  case ${answer[0]-} in
    words)
      answer=("${answer[@]:1}")
      COMPREPLY=("${answer[@]%%$'\t'*}")
      ;;
    files)
      cur=${cur#--*=}
      _filedir
      ;;
    command*)
      # COMP_WORDS is split at = and : too, so it counts differently.
      local before offset=0
      printf -v before %s "${words[@]:0:${answer[0]#command }}"
      while [[ $before ]]; do before=${before:${#COMP_WORDS[offset++]}}; done
      _command_offset "$offset"
      ;;
  esac
}
complete -F _jobmeter jobmeter
