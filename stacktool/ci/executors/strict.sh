# Runs the script in $1, and stops at the first command or pipe stage that fails.
# `set -e` alone goes on after a failed `a && b` or `! a`, so a line or block with one gets checks.
check='; (exit $?) ' nonsense='; && : ' newline=$'\n'

complaint() { LC_ALL=C "$BASH" -O extglob -n -c -- "$1" 2>&1; }
parses() { [[ -z $(complaint "$1") ]]; }

# Adds $2 to $script, with a check at each `;`, comment or newline that ends a command. There bash
# refuses nonsense, which it takes in quoted text. $1 and $3 are the text before and after $2.
add_checked() {
    local half=$((${#2} / 2)) marked=$2 end
    for end in ";" "#" "$newline"; do marked=${marked//"$end"/"$nonsense$end"}; done
    local ends=$(((${#marked} - ${#2}) / ${#nonsense}))
    if ((!ends)) || { ((ends > 1 || !half)) && parses "$1$marked$3"; }; then
        script+=$2
    elif ((half)); then
        add_checked "$1" "${2:0:half}" "${2:half}$3"
        add_checked "$1${2:0:half}" "${2:half}" "$3"
    else
        takes_check "$@" && script+=$check
        script+=$2
    fi
}

# Whether $1 ends in `TEST && COMMAND`, with more to come in $2. That is an `if`, not a failure.
is_condition() {
    local start="(^|[;{)$newline]|then|do|else)[[:space:]]*" words="[^;&$newline]*"
    local test='(\[\[? |test |grep -q|command -v )' last="^(;?[[:space:]]*|#[^$newline]*$newline)\$"
    [[ $1 =~ $start$test$words\&\&$words$ && ! $2 =~ $last ]]
}

takes_check() {
    ! is_condition "$1" "$2$3" || return
    [[ $2 != "#" ]] || parses "$1#$nonsense$3" || return      # The `#` is part of a word.
    [[ ! $3$rest =~ ^[^\;$newline]*PIPESTATUS ]] || return      # A check would overwrite it.
    # bash 5.2 garbles a `;` near a here-document in `$(...)`, where `-e` is off anyway.
    [[ $1 != *"<<"* || $(complaint "$1") != *"matching \`)'"* ]] || return
    parses "$1$check$2$3"
}

rest=$1$newline script= lines=
while [[ $rest ]]; do
    lines+=${rest%%"$newline"*}$newline rest=${rest#*"$newline"}
    if [[ $lines != *\\"$newline" || -z $rest ]] && parses "$lines"; then
        case $lines in
            *"&&"* | *"!"[[:space:]\(]*) add_checked "" "$lines" "" ;;
            *) script+=$lines ;;
        esac
        lines=
    fi
done
exec "$BASH" -e -o pipefail -c -- "$script$lines" bash
