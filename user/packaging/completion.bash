# shellcheck shell=bash
# Completion for rssblame. Commands and options come from its --help.

_rssblame_offer() {
	mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen "$@")
}

_rssblame_commands() {
	"$1" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

# The options at the start of the lines of `$@ --help`.
_rssblame_options() {
	"$@" --help 2>/dev/null | grep -oE '^ {2,6}(-., )?--[a-z-]+' | tr , ' '
}

_rssblame_formats() {
	case $1 in
	report) echo text folded svg html pprof json perfetto ;;
	timeline) echo text csv json ;;
	*) echo text json ;;
	esac
}

# Fails if the option $2 of the command $1 takes no value.
_rssblame_value() {
	local command=$1 option=$2 word=$3 words=
	case $option in
	--metric) words='resident footprint proportional real growth retained faulted released copied virtual live' ;;
	--measure) words='resident footprint proportional real' ;;
	--by) words='holder touch map region thread process service' ;;
	--sort) words='address size rss dirty' ;;
	--kind) words='anon file shmem' ;;
	--format) words=$(_rssblame_formats "$command") ;;
	--at | --from | --to) words='start end exit peak oom' ;;
	-p | --pid) words=$(ps -eo pid=) ;;
	--comm) words=$(ps -eo comm= | tr -cd '[:alnum:]_.\n-') ;;
	--run-as) _rssblame_offer -u -- "$word" ;;
	-o | --output | --base | --suppress | --debug-dir | --cgroup) compopt -o default 2>/dev/null ;;
	--duration | --buffer | --stack-size | --every | --top | --focus | --ignore | --own | --fail-over | --addr) ;;
	--service | --min-size | --call | --for | --keep | --save-over | --listen) ;;
	--heap) [[ ${COMP_WORDS[COMP_CWORD - 1]} == = || ${COMP_WORDS[COMP_CWORD]} == = ]] || return 1 ;;
	-d) [[ $command != maps ]] || return 1 ;;
	*) return 1 ;;
	esac
	_rssblame_offer -W "$words" -- "$word"
	return 0
}

_rssblame() {
	local program=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} index
	COMPREPLY=()

	for ((index = 1; index < COMP_CWORD; index++)); do
		[[ ${COMP_WORDS[index]} == -- ]] || continue
		if ((index + 1 == COMP_CWORD)); then
			_rssblame_offer -c -- "$word"
		fi
		compopt -o default 2>/dev/null
		return
	done

	# Bash splits --metric=growth into three words.
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $command != -* ]] || command=record

	if _rssblame_value "$command" "$previous" "$word"; then
		return
	elif [[ $word == -* ]]; then
		_rssblame_offer -W "$(_rssblame_options "$program" "$command")" -- "$word"
	elif ((COMP_CWORD == 1)); then
		_rssblame_offer -W "$(_rssblame_commands "$program")" -- "$word"
	else
		compopt -o filenames -o plusdirs 2>/dev/null
		_rssblame_offer -f -X '!*.rssb*' -- "$word"
	fi
}

complete -F _rssblame rssblame
