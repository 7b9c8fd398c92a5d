#!/usr/bin/env bash
# Wraps the model stage, to rewrite the history on its way there: here, it masks email addresses.
# The transcript keeps the real words. In the settings:
#   stages: { model: ["/path/to/mask-emails.sh"] }

# The driver waits for each `sync` to come back, so the filter must not buffer. With `exec`,
# a signal that stops the turn reaches tc-model.
exec tc-model "$@" < <(jq -c --unbuffered '
  def mask: strings |= gsub("[\\w.+-]{1,64}@[\\w-]+(\\.[\\w-]+)+"; "[email]");
  if .type | IN("user", "note", "tool_result") then walk(mask) else . end')
