# bash completion for devprof.
# shellcheck shell=bash

# Sets `options`, `operands` and `values` for a verb, or for devprof itself. `values` has, for each
# option that takes one, an option of compgen and its argument.
_devprof_describe() {
    case $1 in
    # @VERBS@
    *) options='' operands='' values=() ;;
    esac
}

_devprof() {
    local options operands verb='' pending='' word previous='' current=$2
    local -A values
    _devprof_describe ''
    # bash splits --ssh=root@board:22 at each of these three signs.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word == -- ]]; then
            options='' operands='' pending=''
            break
        elif [[ $word == [=@:] ]]; then
            :
        elif [[ $pending || $previous == [=@:] ]]; then
            pending=''
        elif [[ $word == -* ]]; then
            pending=${values[$word]:-}
        elif [[ $verb ]]; then
            operands=''
        else
            verb=$word
            _devprof_describe "$verb"
        fi
        previous=$word
    done

    local how=(-A file)
    if [[ $current == -* ]]; then
        how=(-W "$options")
    elif [[ $pending ]]; then
        how=("${pending%% *}" "${pending#* }")
    elif [[ $operands ]]; then
        how=(-W "$operands")
    fi
    [[ ${how[1]} != @(file|directory) ]] || compopt -o filenames
    mapfile -t COMPREPLY < <(compgen "${how[@]}" -- "$current")
}

complete -F _devprof devprof
