#!/usr/bin/env bash
# The whole agent, in shell. It stores the same events as `tinyclaw`, and takes the same options,
# but for those that choose what is printed.
# usage: agent.sh -s NAME [OPTIONS] PROMPT
set -o pipefail

if [[ $1 != -s || $# -lt 3 ]]; then
  echo 'usage: agent.sh -s NAME [OPTIONS] PROMPT' >&2
  exit 2
fi
s=$2

if [[ $TINYCLAW_LOCKED != "$s" ]]; then
  # Settings reach the stages through the environment, and the lock keeps the time.
  timeout=() option=
  for word in "${@:3}"; do
    if [[ $word == --*=* ]]; then option=${word%%=*} word=${word#*=}; fi
    case $option in
      --api-url) export TINYCLAW_API_URL=$word ;;
      --config) export TINYCLAW_CONFIG=$word ;;
      --log-level) export TINYCLAW_LOG_LEVEL=$word ;;
      --set) export TINYCLAW_SET+=$'\n'$word ;;
      --timeout) timeout=(--timeout "$word") ;;
    esac
    option=$word
  done
  exec tc-session lock "${timeout[@]}" "$s" "$BASH" "$0" "$@"
fi

tc-dispatch "$@" | tc-session append "$s" | tc-render || exit
while step=$(tc-session next "$s" $?) || exit; do
  case $step in
    model) tc-session context "$s" | tc-model | tc-session append "$s" | tc-render ;;
    calls) tc-session pending "$s" | tc-policy --as-recorded | tc-session append "$s" |
             tc-tool | tc-session append "$s" | tc-render ;;
    *) exit "$step" ;;
  esac
done
