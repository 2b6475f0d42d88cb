# Runs the script in $1, and stops at the first line or pipe stage that fails.
# `set -e` alone goes on after a failed `a && b`, so each whole line gets a check of its own.
rest=$1$'\n' script= lines=
while lines+=${rest%%$'\n'*}$'\n' rest=${rest#*$'\n'}; [[ $rest == *[![:space:]]* ]]; do
    # bash complains of an unfinished quote, block or here-document.
    if [[ $lines != *$'\\\n' && -z $(LC_ALL=C "$BASH" -O extglob -n -c -- "$lines" 2>&1) ]]; then
        script+=$lines$'(exit $?)\n' lines=
    fi
done
exec "$BASH" -e -o pipefail -c -- "$script$lines" bash
