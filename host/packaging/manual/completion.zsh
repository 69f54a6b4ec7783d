#compdef devprof

# Sets `specs` for a verb, or for devprof itself.
_devprof_describe() {
    case $1 in
    # @VERBS@
    *) specs=('*:file:_files') ;;
    esac
}

_devprof() {
    local curcontext=$curcontext state state_descr line
    local -a specs
    local -A opt_args
    _devprof_describe ''
    _arguments -C -s -S $specs && return
    [[ $state == verb ]] || return 1
    _devprof_describe $words[1]
    _arguments -s -S $specs
}

_devprof "$@"
