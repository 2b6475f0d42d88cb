# Runs the script in $1, with its output and its files masked by the Python program in $2.
# $3 is one more Python to try. If none will do and $4 names a file, that is noted there and
# nothing runs. $5 is a folder to make for the unmasked files. The rest is for the program.
script=$1 program=$2 spare_python=$3 lacks=$4 drafts=${5:-${RUNNER_TEMP:-/tmp}/stacktool-$$-$RANDOM}
shift 5

# Away from the checkout, whose files could choose the interpreter.
run_python() (cd / && exec "$python" -I -S -c "$@")

for python in /usr/bin/python3 "$spare_python" python3 ""; do
    run_python 'import sys; sys.exit(sys.version_info < (3, 9))' 2>/dev/null && break
done
if [ -z "$python" ]; then
    [ -z "$lacks" ] && exec /bin/sh -c "$script"
    echo python >"$lacks"
    exit 1
fi

mkdir -m 700 "$drafts" || exit
trap 'command -p rm -rf "$drafts" 2>/dev/null' EXIT
set -o pipefail
{
    [[ -z $STACKTOOL_JUNIT || -e $STACKTOOL_JUNIT ]] || STACKTOOL_JUNIT=$drafts/junit.xml
    [[ -z $STACKTOOL_OUTPUT || -e $STACKTOOL_OUTPUT ]] || STACKTOOL_OUTPUT=$drafts/outputs
    /bin/sh -c "$script"
    status=$?
    printf '\0stacktool-end\0\n'
    exit "$status"
} 2>&1 | run_python "$program" "$drafts" "$PWD" "$@"
