# The linters' rules. tools/lint/check.sh runs them all.
