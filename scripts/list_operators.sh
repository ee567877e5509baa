#!/usr/bin/env bash
# Prints docs/operators.md.   usage: list_operators.sh GRADFUSE
set -euo pipefail
cat <<'END'
# Operators

This is the output of `gradfuse inspect --ops`, which reads the compiler's own tables. An imported op may become several IR ops;
the row gives the one that does its main work. `rule` means that it has a gradient rule, and `none` that its gradient is zero.

```text
END
"$1" inspect --ops | sed 's/ *$//'
echo '```'
